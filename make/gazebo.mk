# `sim` flies the agent over the generated town in Gazebo: see docs/gazebo.md. Only the first
# `sim-setup` needs the network.

MICROMAMBA ?= micromamba
GAZEBO := $(VENV)/gazebo
GAZEBO_INSTALLED := $(GAZEBO)/.installed
# Messages check their fields' types, as they always do on Humble.
FLY := ROS_PYTHON_CHECK_FIELDS=1 $(BIN)/python -m mopt_ros.sim.gazebo.check_flight --gazebo $(GAZEBO)

.PHONY: sim sim-short sim-setup gazebo

sim: sim-setup
	$(FLY) out/sim

sim-short: sim-setup
	$(FLY) --short out/sim-short

sim-setup: setup gazebo

gazebo: $(GAZEBO_INSTALLED)

# Harmonic, the Gazebo of ROS 2 Jazzy.
$(GAZEBO_INSTALLED):
	@command -v $(MICROMAMBA) >/dev/null || \
		{ echo "Installing Gazebo needs micromamba on the PATH, or MICROMAMBA=PATH" >&2; exit 1; }
	rm -rf $(GAZEBO)
	$(MICROMAMBA) create --yes --quiet --prefix $(abspath $(GAZEBO)) \
		--override-channels --channel conda-forge libgz-sim8=8.10 gz-tools2 python=3.11
	touch $@
