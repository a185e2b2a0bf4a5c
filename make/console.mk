CONSOLE_HOST ?= 127.0.0.1
CONSOLE_PORT ?= 8080

.PHONY: console test-console

console: setup
	$(BIN)/python -m mopt_ros.sim.town.demo_console --host $(CONSOLE_HOST) --port $(CONSOLE_PORT)

# Its name keeps this file out of `make test`. It needs `chromium` on the PATH.
test-console: setup
	$(BIN)/python -m pytest tests/browser/check_console.py
