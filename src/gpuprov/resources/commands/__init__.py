"""The users' commands in ROOT/bin, and the programs behind them."""
