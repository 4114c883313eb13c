title: A simulated 5xFAD study
description: >
  Every count here is simulated, after the design of the Topyfic paper. 5xFAD mice carry a transgene
  that gives them the plaques of Alzheimer's disease, and wild-type (WT) mice lack it. There are two
  strains, BL6 and CAST, with both sexes and two replicates. The cells are nuclei of cortex and
  hippocampus, and sorted microglia. Each cell type has its real marker genes, but the other genes, whose
  names come from a human list, were dealt to the types at random. The study shows what the pipeline
  does, and that it finds what was planted.
organism: mouse

datasets:
  modelad:
    simulated: modelad
    assay: nuclei
    cell_types: &markers
      markers:
        Upper-layer neurons: [Cux2, Rasgrf2, Calb1]
        Deep-layer neurons: [Foxp2, Tle4, Fezf2]
        CA neurons: [Fibcd1, Mpped1, Neurod6]
        Dentate granule neurons: [Prox1, C1ql2, Dock10]
        MGE interneurons: [Pvalb, Sst, Lhx6]
        CGE interneurons: [Vip, Adarb2, Lamp5]
        Astrocytes: [Aqp4, Slc1a3, Gja1]
        Oligodendrocytes: [Plp1, Mog, Mbp]
        OPCs: [Pdgfra, Cspg4, Vcan]
        Endothelial cells: [Flt1, Cldn5, Pecam1]
        Pericytes: [Pdgfrb, Rgs5, Vtn]
        Ependymal cells: [Foxj1, Ccdc153, Tmem212]
        Microglia: [Hexb, Cx3cr1, C1qa]
  encode: {simulated: encode, assay: nuclei, cell_types: *markers}
  microglia: {simulated: microglia, assay: cells, cell_types: *markers}

overview:
  datasets: [modelad, encode]
  groups: [tissue, transgene, strain, sex]
  condition: transgene
  cell_types: [Microglia, Astrocytes, Oligodendrocytes, OPCs]
  markers: [Apoe, Cst7, Itgax, Trem2, Tyrobp, Tmem119, P2ry12, Hexb, Gfap, Aqp4, Plp1, Mog]

models:
  asn: &nuclei
    description: all genes in single nuclei
    datasets: [modelad, encode]
    train_apart: transgene
    hold_out: {replicate: 2}
    names: &states
      DAM: {genes: [Apoe, Cst7, Lpl, Hif1a, Arid5b, Creb3l2]}
      homeostatic: {genes: [Tmem119, P2ry12, Sall1, Maf, Mef2a]}
  rsn: {<<: *nuclei, genes: regulatory, description: regulatory genes in single nuclei}
  sc: {description: all genes in sorted microglial cells, datasets: microglia, sensitivity: true, names: *states}

comparisons:
  asn: &brain
    traits: [transgene, strain, sex, tissue]
    groups: [transgene, strain, sex]
    focus: {cell_type: Microglia}
    animal: mouse
    pairs: [[DAM, homeostatic]]
    genes: [Hexb, Tgfbr1, Tmem119, Slc2a5, Sall1, Apoe, Itgax, Lpl, Trem2, Hif1a, Arid5b]
    tests:
      - &transgene
        condition: transgene
        reference: WT
        covariates: [sex, strain]
        cells: {cell_type: Microglia}
        topics: [DAM, homeostatic]
      - condition: sex
        interaction: strain
        cells: {cell_type: Microglia, transgene: 5xFAD}
        topics: DAM
      - {condition: transgene, reference: WT, covariates: [sex, strain, tissue]}
  rsn: *brain
  sc:
    <<: *brain
    traits: [transgene, sex]
    groups: [transgene, sex]
    tests: [{<<: *transgene, covariates: sex}]

scoreboard:
  claims: ../paper_claims.yml
  evidence:
    recurring: {table: train-sc/topics, where: {topic: DAM}, column: support, between: [0.5, 1], measure: Share of runs that found the DAM topic of sorted cells}
    more_microglia: {table: analyse-asn/proportions-3, where: {cell_type: Microglia}, column: group_mean, against: {column: reference_mean}, percent: true, between: [1.2, inf], measure: Microglia as a share of the nuclei of 5xFAD and control mice}
    pca: {table: describe_samples/components, where: {trait: [transgene, tissue]}, column: most, take: min, between: [0.5, 1], measure: "The most of a leading component that the transgene explains, or the tissue, whichever is less"}
    umis: {table: preprocess-modelad/cell_types, where: {cell_type: [Upper-layer neurons, Deep-layer neurons, CA neurons, Dentate granule neurons]}, column: median_UMIs, take: mean, against: {cell_type: [Astrocytes, Oligodendrocytes, Microglia]}, between: [1.1, inf], measure: "Median UMIs of excitatory neurons and of glia, averaged over their types"}
    cell_types: {table: analyse-asn/traits, column: "cell_type: Astrocytes", between: [0.3, 1], measure: Best Spearman correlation of a topic with astrocytes}
    rare: {table: analyse-asn/top_cells, where: {cell_type: Ependymal cells}, column: participation, between: [0.5, 1], measure: Highest participation of a topic that is led by the 0.3% cell type}
    dam_topic: {table: check_truth/activation, where: {comparison: asn}, column: r, between: [0.9, 1], measure: Correlation of the best topic of nuclei with true activation}
    dam_in_5xfad: {table: analyse-asn/test-1, where: {topic: DAM}, column: group_mean, against: {column: reference_mean}, control: topic, percent: true, between: [2, inf], measure: Mean participation of DAM in the microglia of 5xFAD and control mice}
    no_sex_topic: {table: analyse-sc/traits, column: "sex: F", take: largest, between: [0, 0.3], measure: Strongest Spearman correlation of a topic with sex}
    sex_by_strain: {table: analyse-asn/test-2, where: {kind: interaction}, column: low, between: [0, 1], measure: "How much less males lag females in DAM on CAST than on BL6, at the low end of the 95% interval"}
    rsn_states: {table: check_truth/activation, where: {comparison: rsn}, column: r, between: [0.9, 1], measure: Correlation of the best regulatory topic with true activation}
    matches: {table: compare_models/pairs, where: {model_a: asn, topic_a: DAM, model_b: rsn, topic_b: DAM}, column: cosine, control: topic_a, between: [0.9, 1], measure: Cosine of the two DAM topics of nuclei}
    sc_matches: {table: compare_models/pairs, where: {model_a: asn, topic_a: DAM, model_b: sc, topic_b: DAM}, column: cosine, control: topic_a, between: [0.9, 1], measure: Cosine of the DAM topics of nuclei and of sorted cells}
  untestable:
    more_cells: The training chapter of sc draws this, but the simulation has a fixed number of programs, which few cells already show.
    k: The book draws K against N, but for our default method, whose N cannot exceed K.
    glia: The book draws these shares, but the simulator was given them.
