title: Microglial topics in public mouse data
description: >
  The paper's own single-cell matrices are not part of this study. It asks the paper's questions of
  other real data: microglia after cuprizone and after LPS, part of a brain atlas, and bulk RNA-seq
  of the paper's 5xFAD/CAST mice. Cuprizone destroys myelin, and LPS is a bacterial toxin. The
  cuprizone mice are wild type (WT) or lack the gene Trem2 (KO). The atlas gives microglia (MGL1),
  oligodendrocytes (MOL1) and interneurons (TEINH). The bulk controls are of the strain
  B6CASTF1/J.
organism: mouse
gene_sets: [reactome-mouse, go-mouse]

datasets:
  cuprizone:
    public: nugent2020
    new_columns: {Trem2_genotype: [trem2_genotype]}  # a gene's name begins with a capital
  lps:
    public: sousa2018
    # The files hold every barcode. This limit keeps the cells that the benchmarks use.
    qc: {min_counts: 1000}
  atlas:
    public: zeisel2018
  bulk:
    public: encode_5xfad_bulk
    assay: bulk
    # We take a replicate's cortex and hippocampus to be of one mouse, which is the cautious reading.
    new_columns: {mouse: [genotype, sex, replicate]}

overview:
  datasets: bulk
  groups: [genotype, tissue, sex]
  markers: [Apoe, Cst7, Itgax, Trem2, Tyrobp, Clec7a, Tmem119, P2ry12, Hexb, Gfap, Aqp4, Plp1, Mog]

regulatory_genes:
  source: mouse
  compare_with: download:published/gene_display_table.csv

models:
  microglia:
    description: all genes in microglia after cuprizone
    datasets: cuprizone
    names:
      DAM: {genes: [Apoe, Cst7, Lpl, Spp1]}
      homeostatic: {genes: [P2ry12, Tmem119, Cx3cr1, Selplg]}
  microglia_paper:
    description: microglia after cuprizone, by the paper's method and its settings for sorted microglia
    datasets: cuprizone
    preset: paper
    settings: {min_participation: 0.005, batch_size: 128, max_iter: 5}
    k: 5
    k_range: [5, 10, 15]
    sensitivity: true
    names:
      DAM: {trait: {snn_cluster: cluster_04}}
  microglia_reg:
    description: regulatory genes in microglia after cuprizone
    datasets: cuprizone
    genes: regulatory
    names:
      nearest to DAM: {trait: {snn_cluster: cluster_04}}
  lps:
    description: all genes in microglia with and without LPS
    datasets: lps
    names: &lps
      inflamed: {trait: {condition: LPS}}
      resting: {trait: {condition: CTRL}}
  lps_reg: {description: regulatory genes in microglia with and without LPS, datasets: lps, genes: regulatory, names: *lps}
  bulk:
    description: bulk cortex and hippocampus of 5xFAD and control mice
    datasets: bulk
    k: 5
    names:
      glial activation: {genes: [Cst7, Itgax, Clec7a, Tyrobp]}
  rsn:
    file: download:published/rsn_combined.p
    description: regulatory genes in single nuclei of 5xFAD and control mice
    origin: The paper's authors published it.
    names:
      rsn1 activated: {genes: [Hif1a, Mitf, Runx1, Irf8]}
      rsn22 homeostatic: {genes: [Sall1, Zfp710, Zfp69]}
  sc:
    file: download:published/sc_k20.p
    description: sorted microglial cells
    origin: The paper's authors published it, at K = 20 and not the paper's K = 5.

comparisons:
  microglia:
    traits: [Trem2_genotype, snn_cluster]
    pairs: [[DAM, homeostatic]]
    genes: [Apoe, Cst7, Lpl, Spp1, Itgax, Trem2, Axl, Hexb, Tgfbr1, Tmem119, P2ry12]
    tests: [{condition: Trem2_genotype, reference: WT}]
  microglia_paper:
    traits: [Trem2_genotype, snn_cluster]
    genes: [Apoe, Cst7, Lpl, Spp1, Itgax, Trem2, Axl, Hexb, Tgfbr1, Tmem119, P2ry12]
  microglia_reg:
    traits: [Trem2_genotype, snn_cluster]
  lps: &lps_traits
    traits: condition
    pairs: [[inflamed, resting]]
    tests: [{condition: condition, reference: CTRL, topics: inflamed}]
  lps_reg: *lps_traits
  bulk:
    traits: [genotype, tissue, sex]
    animal: mouse
    genes: [Cst7, Itgax, Clec7a, Tyrobp, Trem2, Gfap]
    tests: [{condition: genotype, reference: B6CASTF1/J, covariates: [sex, tissue]}]
  rsn:
    datasets: atlas
    groups: cell_type
    pairs: [[rsn1 activated, rsn22 homeostatic]]
    genes: [Ank, Hif1a, Arid5b, Creb3l2, Srpk2, Sall1, Mef2a]
  rsn_bulk:
    model: rsn
    datasets: bulk
    traits: [genotype, tissue]

scoreboard:
  claims: ../paper_claims.yml
  evidence:
    recurring: {table: train-microglia_paper/topics, column: support, take: mean, between: [0.5, 1], measure: "Mean share of runs that found a topic, under the paper's preset in cuprizone microglia. Leiden can spread one program's runs over several topics, which lowers this"}
    more_cells: {table: train-microglia_paper/sensitivity, where: {parameter: cells}, column: n_topics, take: last, against: {take: first}, between: [1.01, inf], measure: "Topics in all cuprizone microglia and in a sixteenth of them, under the paper's preset"}
    pca: {table: describe_samples/components, where: {trait: [genotype, tissue]}, column: most, take: min, between: [0.5, 1], measure: "The most of a leading component of the bulk samples that the genotype explains, or the tissue, whichever is less"}
    umis: {table: preprocess-atlas/cell_types, where: {cell_type: TEINH}, column: median_UMIs, against: {cell_type: [MGL1, MOL1]}, between: [1.1, inf], measure: Median UMIs of the atlas's interneurons and of its deeper type of glia}
    cell_types: {table: analyse-rsn/traits, column: "cell_type: TEINH", between: [0.3, 1], measure: Best Spearman correlation of an authors' topic with the atlas's interneurons}
    dam_topic: {table: analyse-microglia_paper/traits, where: {topic: DAM}, column: "snn_cluster: cluster_04", control: topic, between: [0.3, 1], measure: "Spearman correlation with the DAM cluster of Nugent et al., under the paper's preset"}
    regulatory_genes: {table: curate_regulatory_genes/overlap, column: in_both, between: [2701, 2701], same_data: true, measure: Curated genes that are in the authors' list}
    factors: {table: curate_regulatory_genes/categories, where: {category: Transcription factor}, column: genes, between: [1215, 1485], same_data: true, measure: Transcription factors among the curated genes}
    rsn_topics: {table: train-rsn/topics, column: topic, take: count, between: [27, 27], their_results: true, measure: Topics in the published file}
    rsn_microglia: {table: analyse-rsn/traits, where: {topic: [rsn1 activated, rsn22 homeostatic]}, column: "cell_type: MGL1", take: min, control: topic, between: [0.3, 1], measure: The lower of their Spearman correlations with the atlas's microglia}
    rsn_oligodendrocytes: {table: analyse-rsn/traits, where: {topic: [rsn2, rsn14]}, column: "cell_type: MOL1", take: min, control: topic, between: [0.3, 1], measure: The lower of their Spearman correlations with the atlas's oligodendrocytes}
    rsn_transgene: {table: analyse-rsn_bulk/traits, where: {topic: rsn1 activated}, column: "genotype: 5xFAD/CAST", control: topic, between: [0.7, 1], measure: Spearman correlation with the transgene in bulk samples}
    rsn_states: {table: analyse-microglia_reg/traits, where: {topic: nearest to DAM}, column: "snn_cluster: cluster_04", control: topic, between: [0.3, 1], measure: "Spearman correlation of the best regulatory topic, by our default method, with the DAM cluster of Nugent et al."}
    rsn_up: {table: analyse-rsn/genes-1, where: {higher_in: rsn1 activated}, column: z, take: count, between: [93, 93], their_results: true, measure: Genes beyond a z of 2 in the published model}
    rsn_down: {table: analyse-rsn/genes-1, where: {higher_in: rsn22 homeostatic}, column: z, take: count, between: [15, 15], their_results: true, measure: Genes below a z of -2 in the published model}
    ank: {table: analyse-rsn/genes-1, where: {gene: Ank}, column: M, between: [10.75, 10.85], their_results: true, measure: M in the published model}
    matches: {table: compare_models/pairs, where: {model_a: microglia, topic_a: DAM, model_b: microglia_reg, topic_b: nearest to DAM}, column: cosine, control: topic_a, between: [0.9, 1], measure: "Cosine of the DAM topic of cuprizone microglia and the regulatory topic that is highest in the DAM cluster, by our default method"}
    sc_matches: {table: compare_models/pairs, where: {model_a: rsn, topic_a: rsn1 activated, model_b: sc}, column: cosine, control: topic_a, between: [0.9, 1], their_results: true, measure: "Best cosine of rsn1 with a topic of the authors' sorted microglia, at K = 20"}
  untestable:
    k: The book draws K against N under the paper's preset, but for other cells, so it says nothing of the paper's 15.
    sc_topics: The authors published their model of K = 20, and not the one of K = 5.
    dam_in_5xfad: The 5xFAD samples here are bulk tissue, so they have no participation of microglia.
