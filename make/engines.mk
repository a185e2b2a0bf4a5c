.PHONY: bench-half

bench-half: setup
	$(BIN)/python -m benchmarks.half
