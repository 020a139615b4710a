AllCops:
  NewCops: enable
  SuggestExtensions: false
  TargetRubyVersion: 3.1
# The workloads have names outside ASCII, and keep their loops free of blocks, on purpose.
Naming/AsciiIdentifiers: {Enabled: false}
Naming/MethodName: {Enabled: false}
Style/Documentation: {Enabled: false}
Metrics: {Enabled: false}
