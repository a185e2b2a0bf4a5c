"""Makes a map of an AirSim world through its RPC interface."""
