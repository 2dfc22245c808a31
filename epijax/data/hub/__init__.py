"""Forecast hubs that follow the hubverse's standards: their rules, their data, and files to submit."""

from epijax.data.hub.hub import Hub

__all__ = ["Hub"]
