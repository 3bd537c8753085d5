path: ???
format: null # for raw files: ci16_le, cf32_le, cf64_le, cu8, ci8, ...
noise: null # [start, stop], [segment, start, stop] or a list of those; null finds the quietest parts
channels: 1 # how many a raw file holds, one after the other
channel: null # the one channel or row to keep
rate: null # samples per second, if the file does not say
variable: null # the array to read from a file that has several, such as x or capture.iq
streams: null # rows or columns: which of a matrix are streams of samples; null goes by its shape
trust_format: false
