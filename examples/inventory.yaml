# Two leaves and two spines of simple_switch_grpc on one machine. docs/deploy.md starts them.
version: 1

defaults:
  kind: bmv2
  rate: 5M     # what the hosts send at, and what thresholds and timers are derived from
  delay: 2ms   # of a link, with the software switch behind it

switches:
  leaf0: {address: "127.0.0.1:9560", device_id: 1}
  leaf1: {address: "127.0.0.1:9561", device_id: 2}
  spine0: {address: "127.0.0.1:9562", device_id: 3}
  spine1: {address: "127.0.0.1:9563", device_id: 4}

hosts:
  h0: {at: "leaf0:1", interface: h0}
  h1: {at: "leaf1:1", interface: h1}

links:
  - [leaf0:2, spine0:1]
  - [leaf0:3, spine1:1]
  - [leaf1:2, spine0:2]
  - [leaf1:3, spine1:2]
