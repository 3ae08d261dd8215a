like: ethos-u65
