# Each tests/unit/*.c is a cmocka program, and each tests/tools/*.bats drives the built tools.
UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/tests/%,$(wildcard tests/unit/*.c))
SUPPORT_OBJECTS := $(call objects,$(wildcard tests/support/*.c))

$(BUILD)/obj/support.a: $(SUPPORT_OBJECTS)
	rm -f $@ && $(AR) rcs $@ $^

$(BUILD)/tests/%: $(BUILD)/obj/tests/unit/%.o $(BUILD)/obj/support.a $(LIBRARY)
	@mkdir -p $(@D)
	$(LINK) -o $@ $< $(BUILD)/obj/support.a $(USE_LIBRARY) -lcmocka

# LEAVE_OUT names bats files, as in LEAVE_OUT="ir2c handover".
TOOL_TESTS = $(filter-out $(LEAVE_OUT:%=tests/tools/%.bats),$(wildcard tests/tools/*.bats))

.PHONY: test
test: all $(UNIT_TESTS)
	IRPIPE_BIN=$(abspath $(BUILD)/bin) scripts/run-tests $(UNIT_TESTS) $(TOOL_TESTS)

# The same tests under AddressSanitizer and UndefinedBehaviorSanitizer. A finding is status 99.
.PHONY: sanitize
sanitize:
	ASAN_OPTIONS=exitcode=99:allocator_may_return_null=1 UBSAN_OPTIONS=exitcode=99:print_stacktrace=1 \
	IRPIPE_SANITIZED=1 $(MAKE) test BUILD=$(BUILD)/sanitize \
		CFLAGS='-O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all'
