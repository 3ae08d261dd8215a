# `make lint` checks every source; `make lint-c FILES='a.c b.h'` only those.
SOURCE_FOLDERS := cmd libcommon formats tests scripts
FILES ?= $(foreach pattern,*.c *.h *.inc,$(call files,$(SOURCE_FOLDERS),$(pattern)))
SHELL_FILES = $(shell grep -rlE '^#!.*\b(bash|sh|bats)$$' .ci scripts tests) \
	$(call files,$(SOURCE_FOLDERS),*.bash) $(call files,tests,*.bats)
# Scripts import their neighbours, so mypy takes one folder at a time.
PYTHON_FOLDERS = $(sort $(dir $(call files,scripts formats,*.py)))

.PHONY: lint lint-c lint-format lint-shell lint-python lint-man format
lint: lint-c lint-shell lint-python lint-man
lint-c: lint-format $(addprefix tidy/,$(filter %.c,$(FILES)))

lint-format:
	clang-format --dry-run --Werror $(FILES)

tidy/%.c: FORCE | $(GENERATED_HEADERS)
	@clang-tidy --quiet $*.c -- $(LANGUAGE) -fopenmp $(FILE_FLAGS) 2> /dev/null

# It is built around a generated model, so it is read beside one.
tidy/tests/fixtures/cortex-m/count.c: private FILE_FLAGS = -I$(BUILD)/lint -DMODEL_LAYER_HOOK
tidy/tests/fixtures/cortex-m/count.c: | $(BUILD)/lint/model.h
$(BUILD)/lint/model.h: | all
	$(BUILD)/bin/onnx2ir tests/fixtures/models/fashion-mobilenetv2.onnx | $(BUILD)/bin/ir2c -q --dir $(@D)

lint-shell:
	shellcheck -x -s bash $(sort $(SHELL_FILES))

lint-python:
	$(PYTHON) -m ruff check --quiet --no-cache $(SOURCE_FOLDERS)
	for folder in $(PYTHON_FOLDERS); do \
		$(PYTHON) -m mypy --cache-dir $(BUILD)/mypy --disallow-untyped-defs --ignore-missing-imports \
			--no-error-summary $$folder*.py || failed=1; \
	done; exit $${failed:-0}

# Pages that are not installed cannot be looked up, so that one complaint is let through.
lint-man: manual
	mandoc -Tlint -Wwarning man/*.[1-7] $(BUILD)/man/*.[1-7]
	! mandoc -Tlint man/*.[1-7] $(BUILD)/man/*.[1-7] 2> /dev/null | grep -v 'manual not found'

format:
	clang-format -i $(FILES)
