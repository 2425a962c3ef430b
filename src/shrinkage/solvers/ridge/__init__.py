"""Ridge's equations, by a spectrum, a factor or products, and its evidence."""
