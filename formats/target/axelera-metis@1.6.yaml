# The operators are the same as in the later releases.
name: axelera-metis@1.6
extends: axelera-metis
sdk: "1.6"
