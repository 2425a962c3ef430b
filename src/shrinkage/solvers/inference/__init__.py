"""Standard errors, and the tests that choose among them."""
