# The paper's settings for its own matrices. This has been run only on simulated stand-ins.
# Each file needs raw counts and the columns of the authors' notebooks: rep (1, 2), sex, tissue,
# celltypes, Strain, Transgene, and species (5xFADHEMI, 5xFADWT, 5xFAD/CAST, BL6/CAST).
title: The Topyfic paper's analysis
description: >
  The asn, rsn and sc models with the paper's method and settings. Until the paper's matrices are in
  data/raw/paper, small simulated files with the same columns stand in for them.
organism: mouse

simulate: {layout: authors, n_nuclei: 6400, n_cells: 800, n_genes: 3000, most_runs: 20, most_k: 20}

datasets:
  modelad: &annotated
    counts: ../raw/paper/modelad.h5ad
    origin: >-
      The MODEL-AD nuclei, from GEO GSE255965; the authors give their processed file as ENCODE
      ENCFF237UOD.
    simulated: modelad
    assay: nuclei
    qc: paper
    cell_types: {column: celltypes}
    new_columns:
      mouse: [species, sex, rep]
      sample: [species, sex, rep, tissue]
  encode:
    <<: *annotated
    counts: ../raw/paper/encode.h5ad
    origin: The 5xFAD/CAST nuclei, from the ENCODE cart enc4_mouse_snrna_parse_5xfad_ctx_hc.
    simulated: encode
  microglia:
    <<: *annotated
    counts: ../raw/paper/microglia.h5ad
    origin: The sorted MODEL-AD microglia, from GEO GSE255965.
    simulated: microglia
    assay: cells

overview:
  datasets: [modelad, encode]
  groups: [tissue, species, sex]
  condition: Transgene
  markers: [Apoe, Cst7, Itgax, Trem2, Tyrobp, Tmem119, P2ry12, Hexb, Gfap, Aqp4, Plp1, Mog]

regulatory_genes: {source: mouse}

models:
  asn: &nuclei
    description: all genes in single nuclei
    datasets: [modelad, encode]
    preset: paper
    # The published models record 5 passes, in batches of 128; the paper's text says otherwise.
    settings: &published {min_participation: 0.005, batch_size: 128, max_iter: 5}
    train_apart: Transgene
    hold_out: {rep: 2}
    k: 15
    k_range: &range [5, 10, 15, 20, 25, 30, 35, 40, 45, 50]
    sweep_runs: 100
    names: &states
      DAM: {genes: [Apoe, Itgax, Lpl, Hif1a, Arid5b, Creb3l2]}
      homeostatic: {genes: [Tmem119, P2ry12, Sall1, Maf, Mef2a]}
  rsn: {<<: *nuclei, genes: regulatory, description: regulatory genes in single nuclei}
  sc:
    description: all genes in sorted microglial cells
    datasets: microglia
    preset: paper
    settings: *published
    k: 5
    k_range: *range
    sweep_runs: 100
    sensitivity: true
    names: *states

comparisons:
  asn: &brain
    traits: [Transgene, Strain, sex, tissue]
    groups: [species, sex, tissue]
    focus: {cell_type: Microglia}
    animal: mouse
    pairs: [[DAM, homeostatic]]
    genes: [Hexb, Tgfbr1, Tmem119, Slc2a5, Apoe, Itgax, Csf1r, Lpl, Trem2, Ank, Hif1a]
    tests:
      - {condition: species, cells: {cell_type: Microglia}, covariates: sex, reference: 5xFADWT, topics: DAM}
      - condition: sex
        interaction: species
        cells: {cell_type: Microglia, species: [5xFADHEMI, 5xFAD/CAST]}
        topics: DAM
  rsn: *brain
  sc:
    <<: *brain
    traits: [Transgene, sex]
    groups: [species, sex]
    tests: [{condition: sex, covariates: species, cells: {cell_type: Microglia}}]

scoreboard:
  claims: ../paper_claims.yml
  evidence:
    nuclei: {table: analyse-asn/projection, column: cells, take: sum, between: [105000, 116000], same_data: true, measure: Nuclei kept}
    cells: {table: analyse-sc/projection, column: cells, take: sum, between: [5270, 5820], same_data: true, measure: Cells kept}
    asn_topics: {table: train-asn/topics, column: topic, take: count, between: [25, 31], same_data: true, measure: Topics}
    rsn_topics: {table: train-rsn/topics, column: topic, take: count, between: [24, 30], same_data: true, measure: Topics}
    sc_topics: {table: train-sc/topics, column: topic, take: count, between: [5, 7], same_data: true, measure: Topics}
    dam_in_5xfad: {table: analyse-asn/test-1, where: {contrast: 5xFADHEMI - 5xFADWT}, column: group_mean, against: {column: reference_mean}, percent: true, between: [2, inf], same_data: true, measure: Mean participation of DAM in the microglia of 5xFAD and control mice on BL6}
    asn_genes: {table: analyse-asn/genes-1, where: {higher_in: DAM}, column: z, take: count, between: [670, 1000], same_data: true, measure: Genes}
    no_sex_topic: {table: analyse-sc/test-1, column: fdr, take: min, between: [0.05, 1], same_data: true, measure: Lowest FDR for sex across mice}
    sex_by_strain: {table: analyse-asn/test-2, where: {kind: interaction}, column: high, between: [-1, 0], same_data: true, measure: "How much more males lag females in DAM on BL6 than on CAST, as a negative number, at the high end of the 95% interval"}
    matches: {table: compare_models/pairs, where: {model_a: asn, topic_a: DAM, model_b: rsn, topic_b: DAM}, column: cosine, control: topic_a, between: [0.9, 1], same_data: true, measure: Cosine}
    sc_matches: {table: compare_models/pairs, where: {model_a: asn, topic_a: DAM, model_b: sc, topic_b: DAM}, column: cosine, control: topic_a, between: [0.9, 1], same_data: true, measure: Cosine}
    recurring: {table: train-sc/topics, column: support, take: mean, between: [0.5, 1], same_data: true, measure: Mean share of runs that found a topic of sorted microglia}
    more_cells: {table: train-sc/sensitivity, where: {parameter: cells}, column: n_topics, take: last, against: {take: first}, between: [1.01, inf], same_data: true, measure: Topics in all sorted cells and in a sixteenth of them}
    pca: {table: describe_samples/components, where: {trait: [species, tissue]}, column: most, take: min, between: [0.5, 1], same_data: true, measure: "The most of a leading component that the genotype explains, or the tissue, whichever is less"}
    regulatory_genes: {table: curate_regulatory_genes/categories, column: genes, take: sum, between: [2701, 2701], same_data: true, measure: Curated genes}
  untestable:
    glia: &labels The book draws this, but scoring it takes the names of the cell types in the authors' files.
    more_microglia: *labels
    umis: *labels
    cell_types: *labels
    rare: *labels
    k: See the chapters that choose K, which draw it for each training.
    dam_topic: &circular The paper's data have no measure of activation but the topic itself.
    rsn_states: *circular
