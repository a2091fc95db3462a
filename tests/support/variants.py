"""Mark the variants of a slow test, of which `make test` runs one and `make test-matrix` all."""

import pytest


def heavy(*values, **options):
    return pytest.param(*values, marks=pytest.mark.heavy, **options)
