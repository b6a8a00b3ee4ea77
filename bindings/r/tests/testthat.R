library(testthat)
library(msd)

test_check("msd")
