"""Simulators for a workstation, with their nodes and the demo. The agent never imports them."""
