# Taxa inferred from a pilot, joined to an assumed node of metabolites that the treatment pushes.
seed: 1

glv:
  joined:
    nodes:
      taxa:
        pilot:
          table: glv-pilot.tsv # simulated reads of 8 people, with an antibiotic from day 3 to 5
          model: compositional # ridge is for absolute abundances
          first_taxon: taxon_1
          time: day
          inputs: antibiotic
      metabolites: { size: 5, growth: 1 }
    random: { sd: 0.3 } # among the metabolites
    interactions: # assumed: the pilot measured no metabolites
      - source: metabolites
        target: taxa
        matrix: { distribution: normal, parameters: [0, 0.3] }
        connectance: 0.5
    cases: { fraction: 0.5, node: metabolites, effect_size: 3, start: 0 }
    participants: 24
    individual_spread: { growth_sd: 0.05 }
    times: [0, 1, 2, 3, 5, 7, 10]
    depth: 20000
