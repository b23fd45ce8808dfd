"""Findings, figures and the one page that holds them."""
