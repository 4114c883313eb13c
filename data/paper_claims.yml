# The data panels and the claims of the Topyfic paper, for the scoreboard chapter.
# A panel names a kind of figure, and the model or comparison that it is preferably of.
panels:
  Methods, knee: {figure: knee, shows: Knee plots}
  1C: {figure: cells, shows: Cells per group}
  1D: {figure: proportions, shows: Glial proportions in the hippocampus}
  1E: {figure: proportions, shows: Glial proportions in the cortex}
  1F: {figure: markers, shows: Marker genes in pseudobulk samples}
  1G: {figure: pca, shows: PCA of pseudobulk samples}
  1H: {figure: depth-modelad, shows: "Median UMIs by cell type, MODEL-AD"}
  1I: {figure: depth-encode, shows: "Median UMIs by cell type, ENCODE"}
  2B: {figure: k, of: asn, shows: K against N}
  2C, heatmap: {figure: traits, of: asn, shows: Topics against traits}
  2C, violins: {figure: violins, of: asn, shows: Participation of the top topic}
  2D: {figure: pies, of: asn, shows: Mean participation in microglia}
  2E: {figure: structure, of: asn, shows: Structure plot of microglia}
  2F: {figure: weights-1, of: asn, shows: Gene weights of two topics}
  2G: {figure: ma-1, of: asn, shows: MA plot}
  2H: {figure: ranks, of: asn, shows: Weights and ranks of chosen genes}
  3A: {figure: violins, of: sc, shows: Participation of the top topic}
  3B: {figure: traits, of: sc, shows: Topics against traits}
  3C: {figure: pies, of: sc, shows: Mean participation by genotype}
  3D: {figure: structure, of: sc, shows: Structure plot of sorted microglia}
  3E-G: {figure: ma-1, of: sc, shows: Activated against homeostatic topics}
  3H: {figure: ranks, of: sc, shows: Weights and ranks of chosen genes}
  4A: {figure: categories, shows: Regulatory genes by category}
  4B: {figure: violins, of: rsn, shows: Participation of regulatory topics}
  4C: {figure: structure, of: rsn, shows: Structure plot of regulatory topics}
  4D: {figure: ma-1, of: rsn, shows: MA plot of regulatory topics}
  4E: {figure: graph, shows: Like topics of all-gene and regulatory models}
  4F: {figure: graph, shows: Like microglial topics of three models}
  S1A: {figure: k, of: sc, shows: Perplexity against K}
  S1B: {figure: sensitivity, shows: Topics against the number of cells}
  S1C: {figure: sensitivity, shows: Topics against the participation threshold}
  S1D: {figure: sensitivity, shows: Topics against the Leiden resolution}

# A claim's `needs` is given as the reason where a study has no evidence for it.
claims:
  recurring: {claim: Topics recur across random seeds, needs: a model that the study trains}
  more_cells: {claim: More cells give more topics (Fig. S1B), needs: a model that is refitted on fewer cells}
  nuclei: {claim: Nuclei that pass QC, value: "110,907", needs: &nuclei the paper's own nuclei}
  cells: {claim: Sorted microglia cells that pass QC, value: "5,546", needs: &cells the paper's own sorted microglia}
  glia: {claim: Share of nuclei that are glia, value: 27.5%, needs: *nuclei}
  more_microglia: {claim: 5xFAD mice have a higher share of microglia, needs: &fad single cells or nuclei of 5xFAD mice and their controls}
  pca: {claim: Genotype and brain region each make a leading component of the samples, value: PC2 and PC3, needs: samples of both genotypes from two brain regions}
  umis: {claim: Neurons have more UMIs than glia, needs: neurons and glia of one experiment}
  k: {claim: K = N for the nuclei, value: "15", needs: *nuclei}
  asn_topics: {claim: Topics of the combined all-gene model, value: "28", needs: *nuclei}
  cell_types: {claim: Topics capture cell types, needs: cells of known types}
  rare: {claim: Every cell type above 0.32% of nuclei has a topic, needs: a labelled cell type that is about that rare}
  dam_topic: {claim: One topic captures disease-associated microglia, needs: microglia whose state is known}
  dam_in_5xfad: {claim: That topic is higher in the microglia of 5xFAD mice, value: 65% against 20%, needs: *fad}
  asn_genes: {claim: Genes that weigh clearly more in the activated asn topic, value: "835", needs: *nuclei}
  sc_topics: {claim: Topics of sorted microglia at K = 5, value: "6", needs: *cells}
  no_sex_topic: {claim: No topic of sorted microglia is particular to one sex, needs: sorted microglia of both sexes}
  sex_by_strain: {claim: Males lag females in activation on BL6 but not on CAST, needs: microglia of 5xFAD mice of both sexes and strains}
  regulatory_genes: {claim: Regulatory genes, value: "2,701", needs: &sources "the authors' sources for their list, which the public study uses"}
  factors: {claim: Transcription factors among them, value: about half, needs: *sources}
  rsn_topics: {claim: Topics of the combined regulatory model, value: "27", needs: &rsn "the authors' regulatory model, which the public study reads"}
  rsn_microglia: {claim: The topics rsn1 and rsn22 identify microglia, needs: *rsn}
  rsn_oligodendrocytes: {claim: The topics rsn2 and rsn14 identify oligodendrocytes, needs: *rsn}
  rsn_transgene: {claim: The topic rsn1 is higher in 5xFAD mice, needs: *rsn}
  rsn_states: {claim: Regulatory genes alone tell activated from homeostatic microglia, needs: microglia whose state is known}
  rsn_up: {claim: Genes that weigh clearly more in rsn1, value: "93", needs: *rsn}
  rsn_down: {claim: Genes that weigh clearly more in rsn22, value: "15", needs: *rsn}
  ank: {claim: Log2 ratio of Ank between them, value: "10.8", needs: *rsn}
  matches: {claim: The activated regulatory topic matches the all-gene one, value: cosine above 0.9, needs: two models of the same microglia}
  sc_matches: {claim: A topic of sorted cells matches the activated topic of nuclei, value: cosine above 0.9, needs: models of sorted microglia and of nuclei}
