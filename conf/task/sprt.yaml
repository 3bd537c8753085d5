# @package _global_
task: sprt
scenario:
  snr_db: 0
# The error rates not to exceed. The bounds on the sum of ln L are ln(pmd) and -ln(pfa).
pfa: 0.001
pmd: 0.001
