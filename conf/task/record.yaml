# @package _global_
task: record
output: ${hydra:runtime.output_dir}/recording

usrp:
  frequency: ??? # Hz, or a list to step through
  rate: 1e6
  seconds: 1 # at each frequency
  gain: 30
  args: type=b200 # quote others: "usrp.args='addr=192.168.10.2'"
  channels: 0
  antenna: null
  lo_offset: null # Hz; null is 0.6 of the rate, or 0 if the radio has no room for that
  settle: 200000 # samples to drop after each tuning
