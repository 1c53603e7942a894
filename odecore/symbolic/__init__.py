"""Reading, checking and translating SymPy expressions."""
