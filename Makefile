# A thin front to CMake. `make help` lists the targets.

SHELL := bash
MAKEFLAGS += --no-print-directory
.NOTPARALLEL:

BUILD ?= build
PREFIX ?= /usr/local
JOBS ?= $(shell nproc 2>/dev/null || getconf _NPROCESSORS_ONLN)
# Recipes read paths from the environment, where no character in them is special.
export BUILD PREFIX JOBS

compile = scripts/build.sh "$$BUILD"
ctest = ctest --test-dir "$$BUILD" --output-on-failure --no-tests=error --timeout 1800 --parallel "$$JOBS"
oracles = "$$(scripts/venv.sh oracles)/bin/python" -m pytest --quiet tests/python

.PHONY: all run test test-oracles test-models test-full coverage fuzz bench lint install package clean help tests

all: ## Build the libraries and the examples
	@scripts/setup.sh build
	@$(compile) weft_programs $(CMAKE_ARGS)

run: all ## Train LeNet-5 on Fashion-MNIST; ARGS="--epochs 1" passes flags
	@data=$$(scripts/fashion-mnist.sh) && "$$BUILD/bin/lenet" --data "$$data" $(ARGS)

tests:
	@scripts/setup.sh build test
	@scripts/fashion-mnist.sh >/dev/null
	@$(compile) all $(CMAKE_ARGS)

test: tests ## Run the tests; ARGS="-R conv" passes flags to CTest
	@$(ctest) --label-exclude slow $(ARGS)

test-oracles: all ## Compare with NumPy, SciPy, MLX and others, which it installs under .cache/
	@scripts/setup.sh oracles
	@$(compile) weft_python $(CMAKE_ARGS)
	@$(oracles) -m "not slow"

test-models: all ## Compare the models with transformers' and mlx-lm's; it installs PyTorch
	@scripts/setup.sh oracles speech
	@$(compile) weft_python $(CMAKE_ARGS)
	@"$$(scripts/venv.sh models)/bin/python" -m pytest --quiet tests/transformers
	@PYTHONPATH=tests/python "$$(scripts/venv.sh models)/bin/python" -m pytest --quiet \
	  tests/kernels/published.py

test-full: tests test-oracles test-models ## Run those and the slow tests: training, packages, a sample of NEON under QEMU
	@$(ctest) $(ARGS)
	@$(oracles) -m slow
	@scripts/check-install.sh fetch wheel pip
	@scripts/neon.sh --quick

coverage: ## Measure which lines of src/ the tests run
	@scripts/coverage.sh

fuzz: ## Fuzz the parsers with libFuzzer; ARGS="600 gguf jinja" gives seconds for each, and targets
	@scripts/fuzz.sh $(ARGS)

bench: ## Time Weft beside its peers; ARGS=language, lora, embedding, speech or python for models, or --help
	@scripts/setup.sh build
	@$(compile) weft_bench $(CMAKE_ARGS)
	@bench/run.sh --bin "$$BUILD/bin" $(ARGS)

lint: ## Check formatting and run the linters; FILES="..." picks files
	@scripts/setup.sh build test lint
	@scripts/lint.sh $(FILES)

install: all ## Install the command, the libraries and their headers under PREFIX
	@scripts/install.sh "$$BUILD" "$$PREFIX"

# CPack cannot rewrite the manifest that `sudo make install` leaves. Told of any generator but Ninja,
# it would first build all the tests.
package: ## Make a tarball and a .deb in the build folder
	@scripts/setup.sh build package
	@$(compile) weft_programs $(CMAKE_ARGS)
	@rm -f -- "$$BUILD/install_manifest.txt"
	@cpack --config "$$BUILD/CPackConfig.cmake" -B "$$BUILD" -D CPACK_CMAKE_GENERATOR=Ninja

clean: ## Remove the build folder; data/ and .cache/ stay
	@if [[ -f $$BUILD/CMakeCache.txt && ! -f $$BUILD/CMakeLists.txt ]]; then rm -rf -- "$$BUILD"; fi

help: ## Show this list
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-13s %s\n", $$1, $$2 }' Makefile
	@echo
	@echo "Missing system packages are installed with apt, unless WEFT_INSTALL_PACKAGES=0."
	@echo "Variables: BUILD=$$BUILD PREFIX=$$PREFIX JOBS=$$JOBS CMAKE_ARGS"
