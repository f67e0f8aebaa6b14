"""Data, simulations and slow, obvious oracles that tests share."""
