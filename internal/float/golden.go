package float

// Golden is 2⁶⁴ over the golden ratio. Multiplying by it spreads successive numbers over all the bits.
const Golden = 0x9e3779b97f4a7c15
