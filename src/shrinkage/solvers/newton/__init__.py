"""Any smooth loss: Newton steps, each of which solves a penalised quadratic."""
