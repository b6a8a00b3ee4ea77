package msd

// Version is the release of msd.
const Version = "0.1.0"
