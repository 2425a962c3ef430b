"""What the computation needs of the machine: threads, compilation, memory and devices."""
