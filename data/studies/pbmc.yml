title: Topics of human blood cells under interferon
description: >
  Blood cells of eight donors, as controls (CTRL) and after stimulation with interferon beta (STIM).
  One model is trained on all cells together. Two more follow the paper's protocol: the conditions of
  four donors are trained apart, and the combined models are applied to the other four. Training
  apart cannot give a topic that all stimulated cells share, so there the name interferon goes to the
  stimulated cell type that responds most. The cell types are those of Kang et al.
organism: human
gene_sets: [reactome-human, go]

datasets:
  blood:
    public: kang2018
    # The source has removed doublets by genotype.
    qc: {max_doublet_score: null}

overview:
  groups: [condition, donor]
  condition: condition
  markers: [ISG15, IFI6, IFIT1, MX1, CD3D, MS4A1, CD14, FCGR3A, NKG7, GNLY]

models:
  together:
    description: all genes in both conditions together
    names:
      interferon: &interferon {genes: [ISG15, IFIT1, IFIT3, MX1, IRF7, STAT1]}
  all_genes: &protocol
    description: all genes, in each condition apart
    train_apart: condition
    hold_out: &others {donor: [107, 1016, 1256, 1488]}
    names:
      interferon: *interferon
      monocyte: {genes: [CD14, S100A8, CEBPB, MAFB]}
  regulatory: {<<: *protocol, genes: regulatory, description: "regulatory genes, in each condition apart"}

comparisons:
  together:
    traits: [condition, donor]
    groups: [condition, cell_type]
    animal: donor
    tests: [{condition: condition}]
  all_genes: &paired
    cells: *others
    traits: [condition, donor]
    groups: [condition, cell_type]
    animal: donor
    pairs: [[interferon, monocyte]]
    genes: [ISG15, IFIT1, MX1, IRF7, STAT1, CD14, CEBPB]
    tests:
      - {condition: condition}
      - {condition: condition, within: cell_type, topics: interferon}
  regulatory: *paired

scoreboard:
  claims: ../paper_claims.yml
  evidence:
    cell_types: {table: analyse-all_genes/traits, column: "cell_type: B", between: [0.3, 1], measure: Best correlation of a topic with B cells of unseen donors}
