# `make` builds build/bin/* and build/lib/libirpipe.so. See README.md for the other goals.
VERSION := 0.1.0
BUILD ?= build
PYTHON ?= $(or $(IRPIPE_PYTHON),build/venv/bin/python)
CFLAGS ?= -O2 -g1
PKG_CONFIG ?= pkg-config
# msgpack-c changed its package's name at version 6.
MSGPACK := $(shell $(PKG_CONFIG) --exists msgpack-c && echo msgpack-c || echo msgpack)
PACKAGES := libprotobuf-c $(MSGPACK) yaml-0.1 libpng libjpeg libtiff-4 libwebpdemux libexif libzip \
	libisal jansson libxxhash sndfile soxr
MACHINE := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine)))

# Contraction is off so that results do not depend on the compiler; kernels ask for FMA by name.
LANGUAGE := -std=c11 -D_GNU_SOURCE -I. -I$(BUILD)/generated -DIR_VERSION='"$(VERSION)"' \
	$(shell $(PKG_CONFIG) --cflags $(PACKAGES))
ALL_CFLAGS = $(LANGUAGE) -Wall -Wextra -Wno-missing-field-initializers $(if $(WERROR),-Werror) \
	-fPIC -fopenmp -fno-strict-aliasing -fno-semantic-interposition -ffp-contract=off \
	-fno-math-errno $(CPPFLAGS) $(CFLAGS) $(FILE_FLAGS)
LIBRARIES := -Wl,--as-needed $(shell $(PKG_CONFIG) --libs $(PACKAGES)) -lcsv -lstb -lm
LINK = $(CC) -fopenmp $(CFLAGS) $(LDFLAGS)
USE_LIBRARY = -L$(BUILD)/lib -lirpipe -Wl,-rpath,'$$ORIGIN/../lib:$$ORIGIN/../lib/irpipe' $(LIBRARIES)

files = $(sort $(shell find $(1) -name '$(2)'))
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))

LIBRARY := $(BUILD)/lib/libirpipe.so
LIBRARY_SOURCES := $(call files,libcommon formats,*.c)
GENERATED_SOURCES := $(BUILD)/generated/embedded.c
GENERATED_HEADERS :=
EMBEDDED :=
TOOLS := $(patsubst cmd/%.c,$(BUILD)/bin/%,$(wildcard cmd/*.c))
SHARED_OBJECTS := $(call objects,$(wildcard cmd/shared/*.c))

.PHONY: all clean FORCE
.DELETE_ON_ERROR:
.SECONDARY:
all: $(TOOLS) $(LIBRARY)

# A folder's rules.mk adds to the lists above, or sets FILE_FLAGS for its objects.
include $(call files,libcommon formats,rules.mk)

LIBRARY_OBJECTS := $(call objects,$(LIBRARY_SOURCES) $(GENERATED_SOURCES))

$(BUILD)/obj/%.o: %.c | $(GENERATED_HEADERS)
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) -MMD -MP -c $< -o $@

# Changes when a file is added or removed, which no time stamp would show.
$(BUILD)/contents: FORCE
	@mkdir -p $(@D)
	@echo $(LIBRARY_SOURCES) $(EMBEDDED) | cmp -s - $@ || echo $(LIBRARY_SOURCES) $(EMBEDDED) > $@

$(BUILD)/generated/embedded.c: scripts/embed $(EMBEDDED) $(BUILD)/contents
	@mkdir -p $(@D)
	scripts/embed $(sort $(EMBEDDED)) > $@

$(LIBRARY): $(LIBRARY_OBJECTS) $(BUILD)/contents
	@mkdir -p $(@D)
	$(LINK) -shared -Wl,-Bsymbolic-functions -o $@ $(LIBRARY_OBJECTS) $(LIBRARIES)

$(BUILD)/obj/shared.a: $(SHARED_OBJECTS)
	rm -f $@ && $(AR) rcs $@ $^

$(BUILD)/bin/%: $(BUILD)/obj/cmd/%.o $(BUILD)/obj/shared.a $(LIBRARY)
	@mkdir -p $(@D)
	$(LINK) -o $@ $< $(BUILD)/obj/shared.a $(USE_LIBRARY)

clean:
	rm -rf $(BUILD)

include $(wildcard scripts/make/*.mk)
-include $(if $(wildcard $(BUILD)/obj),$(call files,$(BUILD)/obj,*.d))
