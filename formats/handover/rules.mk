EMBEDDED += $(wildcard formats/handover/recipes/*.yaml formats/handover/folder/*.py) \
	formats/handover/folder/step.sh
