"""The two-sample and k-sample tests."""
