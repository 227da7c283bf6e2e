"""Tier 3, Plan: what should change, and what is wrong. Nothing here writes."""
