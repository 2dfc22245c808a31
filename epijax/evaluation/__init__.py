"""Scores and backtests of anything that meets the protocol."""
