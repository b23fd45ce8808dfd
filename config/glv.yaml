# The scene of the MiSDEED paper, as two longitudinal studies. docs/dynamics.md lists every key.
seed: 1

glv:
  # One person. Metabolites flow in for a while, and the taxa follow through their interactions.
  push:
    nodes: &nodes
      taxa: { size: 10, growth: { distribution: uniform, parameters: [0.5, 1.5] } }
      metabolites: { size: 6, growth: { distribution: uniform, parameters: [0.5, 1.5] } }
    random: { connectance: 0.5, sd: 0.7 }
    interventions:
      diet:
        node: metabolites
        kind: inflow # an amount per unit of time
        response: { metabolites_1: 6, metabolites_2: 4 }
        start: 4
        end: 8
    burn_in: 10 # to start from a settled community
    duration: 15
    visits: 46

  # The same community in 30 people. From time 2, the cases' metabolites grow at other rates.
  cases-and-controls:
    nodes: *nodes
    random: { connectance: 0.5, sd: 0.7 }
    cases: { fraction: 0.5, node: metabolites, effect_size: 4, start: 2 }
    participants: 30
    individual_spread: { growth_sd: 0.05 }
    duration: 15
    visits: 46
    depth: 20000
