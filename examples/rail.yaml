# 64 GPUs in servers of 8, on rails. For a plain leaf-spine with as many hosts and switches, add
# --topology leaf-spine:leaves=8,spines=8,hosts=8
version: 1
name: Rails
topology: rail:servers=8,gpus=8,spines=8
workload:
  - allreduce:algo=hd,size=16MB
  - alltoall:size=4MB,at=10ms
lb: [ecmp, conweave]
