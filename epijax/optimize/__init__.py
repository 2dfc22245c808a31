"""Minimisation of any JAX loss."""

from epijax.optimize.minimum import Minimum
from epijax.optimize.search import minimize
from epijax.optimize.wolves import GreyWolf

__all__ = ["GreyWolf", "Minimum", "minimize"]
