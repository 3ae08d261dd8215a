EMBEDDED += $(wildcard formats/target/*.yaml formats/target/*/*.yaml)
