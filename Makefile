PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --no-compile --disable-pip-version-check --constraint constraints.txt
# pip compiles nothing, so Python must keep what it compiles. Otherwise each process spends seconds on torch.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo test test-slow

install: .venv/installed

.venv/installed: setup.cfg constraints.txt .python-version
	$(PYTHON) -m venv --clear .venv
	$(INSTALL) --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(INSTALL) --editable '.[dask,lmdb,onnx,rescore,s3,dev]'
	touch $@

test: .venv/installed-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest -q --numprocesses 2 --dist loadfile --no-loadscope-reorder -m "not slow"

test-slow: .venv/installed-dev
	$(BIN)/pytest -q -m slow

# No real handwriting comes with the project, so lines on aged paper stand in for it.
demo: export SYNTHGEN_OFFLINE = 1
demo: install
	rm -rf demo
	$(BIN)/synthgen render --lines 20000 --out demo/shards
	$(BIN)/synthgen render --lines 1000 --recipe historical --seed 1 --out demo/archive
	$(BIN)/synthgen render --lines 12 --recipe historical --seed 2 --out demo/unseen
	$(BIN)/trainer pretrain --data demo/shards --steps 1200 --out demo/pretrain
	$(BIN)/trainer finetune --real demo/archive --from demo/pretrain --steps 300 --out demo/finetune
	$(BIN)/python benchmarks/demo_sheet.py demo/unseen demo/finetune demo/read.png
	@echo "demo/read.png shows each line with its true text, and what the included weights and the new model read."
	@if [ "$$(uname)" = Darwin ]; then open demo/read.png; \
	elif [ -n "$$DISPLAY$$WAYLAND_DISPLAY" ]; then (xdg-open demo/read.png >/dev/null 2>&1 &); fi
