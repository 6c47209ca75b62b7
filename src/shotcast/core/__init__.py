"""What every layer shares: the array back end, caveats, limits, errors, and atomic and versioned files."""
