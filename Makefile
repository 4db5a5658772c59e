PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable
# pip compiles no source that it installs as editable, and Python may not be allowed to later.
COMPILE := $(BIN)/python -m compileall -q proto core imaging services reports client
PEER := napari-cilia-assistant==1.1.0
PROTOC = $(BIN)/python -m grpc_tools.protoc --proto_path=proto proto/cilia/v1/*.proto \
	--plugin=$(BIN)/protoc-gen-mypy --plugin=$(BIN)/protoc-gen-mypy_grpc \
	--python_out=$(1) --grpc_python_out=$(1) --mypy_out=quiet:$(1) --mypy_grpc_out=quiet:$(1)

.PHONY: demo test check validate bench stubs

demo: .venv/.base  ## Simulate a recording and analyse it
	mkdir -p build
	$(BIN)/cilia-train simulate build/demo.cine --overwrite
	$(BIN)/cilia-client analyze build/demo.cine

test: .venv/.dev
	$(BIN)/pytest --numprocesses 2 --dist loadfile

check: .venv/.dev  ## Style, types, layers, and that the stubs match the .proto files
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	rm -rf build/stubs && mkdir -p build/stubs
	$(call PROTOC,build/stubs)
	diff -r -x '*.proto' -x '__*' build/stubs/cilia/v1 proto/cilia/v1

validate: .venv/.dev  ## The long runs: degraded real clips, clean installs, the verdict by angle
	$(BIN)/pytest tests/slow -s
	rm -rf build/cohort build/paper
	$(BIN)/cilia-train simulate-cohort build/cohort
	$(BIN)/cilia-train classifier build/cohort/cohort.csv --preset paper --from-scratch --repeats 0 \
		--data simulated --out build/paper
	$(BIN)/python benchmarks/angle_curve.py --paper build/paper
	$(BIN)/python benchmarks/learning_curve.py

bench: .venv/.dev  ## Speed and memory, beside the papers' method and the fastest peer
	$(BIN)/python -m pip install --quiet --no-deps --upgrade --target build/peer $(PEER)
	PYTHONPATH=build/peer:tests $(BIN)/python benchmarks/speed.py $(ARGS)
	PYTHONPATH=build/peer:tests $(BIN)/python benchmarks/field.py $(FIELD_ARGS)
	PYTHONPATH=tests $(BIN)/python benchmarks/workstation.py

stubs: .venv/.dev  ## Regenerate the stubs
	$(call PROTOC,proto)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	$(COMPILE)
	touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[dicom,web,train,dev]'
	$(COMPILE)
	touch $@ .venv/.base
