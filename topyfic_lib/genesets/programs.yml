# Well-known programs and cell types, by which topics are named. The table is model-labelled: a
# language model chose each entry's genes from what it knows of the cited work. The lists are not
# copied from those papers, and no biologist has reviewed them.
# Symbols are matched in any letter case, so a list has the human ones and the mouse ones that
# differ. `group` replaces `genes` for a group of pp/gene_groups.py. An entry with `needs` applies
# only to data in which some topic expresses three of those genes highly. A `constitutive` program
# is always active in some cell types, whose names take precedence over it.

Cell cycle (mitosis):
  kind: activity
  about: the genes of dividing cells, before and during mitosis
  source: Tirosh et al. 2016, Science 352:189
  genes: >
    MKI67 TOP2A CDK1 UBE2C UBE2S BIRC5 TPX2 CENPF CENPA CENPE NUSAP1 CCNB1 CCNB2 CCNA2 CDC20 PLK1
    AURKA AURKB CKS1B CKS2 HMGB2 SMC4 CDCA3 CDCA8 PRC1 ASPM KIF11 TUBB4B TUBA1B STMN1 H2AFZ H2AZ1
    H2AFX H2AX
Cell cycle (S phase):
  kind: activity
  about: the genes of cells that copy their DNA
  source: Tirosh et al. 2016, Science 352:189
  genes: >
    PCNA MCM2 MCM3 MCM4 MCM5 MCM6 MCM7 TYMS FEN1 RRM1 RRM2 GINS2 HELLS UNG CDC6 CDC45 DTL UHRF1 NASP
    CLSPN GMNN SLBP DUT DHFR LIG1 CCNE2 EXO1
Interferon response:
  kind: activity
  about: the antiviral genes that interferons switch on
  source: Schoggins et al. 2011, Nature 472:481
  genes: >
    ISG15 ISG20 IFIT1 IFIT2 IFIT3 IFIT3B IFITM3 IFI6 IFI27 IFI27L2A IFI44 IFI44L IFI204 MX1 MX2 OAS1
    OAS1A OAS2 OAS3 OASL OASL2 RSAD2 IRF7 STAT1 USP18 XAF1 BST2 RTP4 HERC5 LY6E CXCL10
Immediate-early genes:
  kind: activity
  about: genes that respond within minutes to a stimulus, and often to dissociation itself
  source: van den Brink et al. 2017, Nature Methods 14:935
  genes: FOS FOSB JUN JUNB JUND EGR1 ATF3 IER2 IER3 IER5 DUSP1 ZFP36 BTG2 KLF2 KLF6 NR4A1 RHOB ARC NPAS4
Heat shock:
  kind: activity
  about: the chaperones of stressed cells, which handling can induce
  source: Kampinga et al. 2009, Cell Stress and Chaperones 14:105
  genes: HSPA1A HSPA1B HSPA6 HSPA8 HSPB1 HSPD1 HSPE1 HSPH1 HSP90AA1 HSP90AB1 DNAJA1 DNAJB1 DNAJB4 BAG3
Hypoxia:
  kind: activity
  about: the genes that a lack of oxygen switches on
  source: Buffa et al. 2010, British Journal of Cancer 102:428
  # Most enzymes of glycolysis are left out, as activated cells raise them too.
  genes: VEGFA SLC2A1 BNIP3 NDRG1 ADM CA9 P4HA1 PFKP EGLN1 EGLN3 ERO1A ERO1L ANKRD37 DDIT4 HILPDA
Inflammatory response:
  kind: activity
  about: cytokines and other targets of NF-kB
  source: Liu et al. 2017, Signal Transduction and Targeted Therapy 2:17023
  genes: >
    TNF IL1A IL1B IL6 IL8 CXCL8 CXCL1 CXCL2 CXCL3 CCL2 CCL3 CCL4 CCL20 NFKBIA NFKBIZ TNFAIP3 CD83
    ICAM1 PTGS2 SOD2 BCL2A1 BCL2A1B TLR2 SAA3 LCN2
MHC class II:
  kind: activity
  constitutive: true
  about: the genes that present antigens to helper T cells
  source: Roche and Furuta 2015, Nature Reviews Immunology 15:203
  genes: >
    CD74 CIITA HLA-DRA HLA-DRB1 HLA-DRB5 HLA-DPA1 HLA-DPB1 HLA-DQA1 HLA-DQB1 HLA-DMA HLA-DMB H2-AA
    H2-AB1 H2-EB1 H2-DMA H2-DMB1
Cholesterol synthesis:
  kind: activity
  about: the enzymes that SREBP2 switches on
  source: Horton, Goldstein and Brown 2002, Journal of Clinical Investigation 109:1125
  genes: HMGCS1 HMGCR MVD MVK IDI1 FDPS FDFT1 SQLE LSS CYP51 CYP51A1 MSMO1 DHCR7 DHCR24 INSIG1 LDLR
DAM:
  kind: activity
  about: disease-associated microglia, a state that microglia take on near plaques and damage
  source: Keren-Shaul et al. 2017, Cell 169:1276
  genes: >
    APOE CST7 LPL SPP1 ITGAX CLEC7A AXL TREM2 TYROBP CSF1 GPNMB LGALS3 CD9 CD63 CTSB CTSD CTSL IGF1
    FABP5 CCL6 LILRB4 LILRB4A TIMP2
  needs: &microglia P2RY12 TMEM119 SALL1 SIGLECH OLFML3 GPR34 SLC2A5 CX3CR1
Homeostatic microglia:
  kind: identity
  about: the state of microglia in a healthy brain
  source: Butovsky et al. 2014, Nature Neuroscience 17:131
  genes: P2RY12 P2RY13 TMEM119 SELPLG SLC2A5 SALL1 SIGLECH OLFML3 GPR34 FCRLS CX3CR1
  needs: *microglia
Reactive astrocytes:
  kind: activity
  about: the state of astrocytes after injury
  source: Zamanian et al. 2012, Journal of Neuroscience 32:6391
  genes: GFAP SERPINA3 SERPINA3N VIM OSMR C4B CD44 S1PR3 STEAP4 TIMP1 CHI3L1
  needs: AQP4 SLC1A3 SLC1A2 GJA1 GFAP ALDH1L1

Ribosomal genes:
  kind: technical
  about: ribosomal proteins, whose share follows the size and quality of a cell as well as its state
  source: Ban et al. 2014, Current Opinion in Structural Biology 24:165
  group: ribosomal
Ribosomal pseudogenes:
  kind: technical
  about: inactive copies of ribosomal protein genes, to which reads of the real genes are often assigned
  source: Zhang, Harrison and Gerstein 2002, Genome Research 12:1466
  group: ribosomal pseudogenes
Mitochondrial genes:
  kind: technical
  about: RNA of the mitochondrial genome, whose share rises in damaged cells
  source: Ilicic et al. 2016, Genome Biology 17:29
  group: mitochondrial
Haemoglobin:
  kind: technical
  about: RNA of red cells, which leaks into other droplets
  source: Young and Behjati 2020, GigaScience 9:giaa151
  genes: HBB HBA1 HBA2 HBD HBG1 HBG2 HBM HBA-A1 HBA-A2 HBB-BS HBB-BT HBB-B1 HBB-B2
Nuclear RNA:
  kind: technical
  about: RNA that stays in the nucleus, whose share rises when a cell loses its cytoplasm
  source: Bakken et al. 2018, PLoS ONE 13:e0209648
  genes: MALAT1 NEAT1 MEG3 KCNQ1OT1 FTX MIAT PNISR ZFC3H1 NKTR TTC14 LUC7L3 SRSF11 RBM25 PRPF4B SREK1

Microglia:
  source: Zhang et al. 2014, Journal of Neuroscience 34:11929
  genes: HEXB C1QA C1QB C1QC CSF1R CTSS CX3CR1 P2RY12 TMEM119 LY86 TGFBR1 INPP5D
  needs: *microglia
Macrophages:
  source: Van Hove et al. 2019, Nature Neuroscience 22:1021
  genes: MRC1 CD163 LYVE1 F13A1 MS4A7 DAB2 STAB1 FOLR2 CD209F MSR1 C1QA C1QB C1QC
Astrocytes:
  source: Zhang et al. 2014, Journal of Neuroscience 34:11929
  genes: AQP4 SLC1A2 SLC1A3 GJA1 GJB6 ALDH1L1 ALDOC GFAP FGFR3 ATP1A2 SLC4A4 AGT
Oligodendrocytes:
  source: Marques et al. 2016, Science 352:1326
  genes: PLP1 MBP MOG MAG MOBP MAL CLDN11 CNP ERMN OPALIN MYRF UGT8 UGT8A FA2H ST18
Oligodendrocyte precursors:
  source: Marques et al. 2016, Science 352:1326
  genes: PDGFRA CSPG4 VCAN OLIG1 OLIG2 LHFPL3 PTPRZ1 GPR17 TNR
  needs: OLIG1 OLIG2 SOX10 PTPRZ1 LHFPL3 TNR CSPG4
Excitatory neurons:
  source: Tasic et al. 2018, Nature 563:72
  genes: SLC17A7 SLC17A6 SATB2 NEUROD6 NEUROD2 TBR1 CAMK2A NRGN CUX2 RORB FEZF2
Inhibitory neurons:
  source: Tasic et al. 2018, Nature 563:72
  genes: GAD1 GAD2 SLC32A1 SLC6A1 DLX1 DLX6OS1 DLX6-AS1 LHX6 PVALB ADARB2 NXPH1 ERBB4
Ependymal cells:
  source: Zeisel et al. 2018, Cell 174:999
  genes: FOXJ1 CCDC153 TMEM212 DNAH11 DYNLRB2 RARRES2 RSPH1
  needs: &brain SLC1A3 AQP4 PLP1 MBP GFAP SNAP25
Choroid plexus:
  source: Zeisel et al. 2018, Cell 174:999
  genes: TTR FOLR1 KCNJ13 CLIC6 ENPP2 KL HTR2C SOSTDC1
Endothelial cells:
  source: Vanlandewijck et al. 2018, Nature 554:475
  genes: PECAM1 CDH5 CLDN5 FLT1 KDR VWF EMCN ESAM PLVAP TEK SLCO1C1
Mural cells:
  source: Vanlandewijck et al. 2018, Nature 554:475
  genes: PDGFRB RGS5 KCNJ8 ABCC9 NOTCH3 VTN HIGD1B NDUFA4L2 MYH11 ACTA2
Fibroblasts:
  source: Vanlandewijck et al. 2018, Nature 554:475
  genes: COL1A1 COL1A2 COL3A1 COL5A2 COL6A1 COL6A2 DCN LUM PDGFRA

B cells:
  source: Hao et al. 2021, Cell 184:3573
  genes: CD79A CD79B MS4A1 CD19 CD22 CD37 BANK1 RALGPS2 TCL1A LINC00926 VPREB3 IGHD EBF1 PAX5
Plasma cells:
  source: Hao et al. 2021, Cell 184:3573
  genes: MZB1 JCHAIN IGJ XBP1 DERL3 SDC1 TNFRSF17 TXNDC5 SEC11C FKBP11 SLAMF7 FAM46C TENT5C PRDM1
T cells:
  source: Hao et al. 2021, Cell 184:3573
  genes: CD3D CD3E CD3G CD2 TRAC TRBC1 TRBC2 TRAT1 IL7R LCK LEF1 TCF7 CCR7 CD27 LTB GIMAP7 CD8A CD8B
NK and cytotoxic T cells:
  source: Hao et al. 2021, Cell 184:3573
  genes: GNLY NKG7 PRF1 GZMA GZMB GZMH KLRD1 KLRF1 KLRB1C NCR1 FGFBP2 CTSW CLIC3
Monocytes:
  source: Villani et al. 2017, Science 356:eaah4573
  genes: CD14 FCN1 VCAN LYZ S100A8 S100A9 S100A12 CSTA LY6C2 CCR2 CSF1R MS4A6C
Non-classical monocytes:
  source: Villani et al. 2017, Science 356:eaah4573
  genes: FCGR3A MS4A7 LST1 CDKN1C VMO1 LILRB2 TCF7L2 CSF1R ACE TREML4
Dendritic cells:
  source: Villani et al. 2017, Science 356:eaah4573
  genes: FCER1A CD1C CLEC10A CLEC9A XCR1 BATF3 FSCN1 LAMP3 CCL22 CD209A
Plasmacytoid dendritic cells:
  source: Villani et al. 2017, Science 356:eaah4573
  genes: LILRA4 CLEC4C IL3RA TCF4 SPIB PLD4 CCDC50 UGCG SERPINF1 TSPAN13 IRF8
Neutrophils:
  source: Xie et al. 2020, Nature Immunology 21:1119
  genes: FCGR3B CXCR2 CSF3R LY6G RETNLG MMP8 MMP9 LTF CAMP NGP
Granulocyte progenitors:
  source: Paul et al. 2015, Cell 163:1663
  genes: MPO ELANE PRTN3 CTSG AZU1 MS4A3 CEBPE GFI1
Basophils and mast cells:
  source: Paul et al. 2015, Cell 163:1663
  genes: CPA3 HDC MS4A2 TPSAB1 TPSB2 PRSS34 MCPT8 CLC LMO4
Erythroid cells:
  source: Paul et al. 2015, Cell 163:1663
  genes: >
    ALAS2 AHSP CA1 CAR1 CA2 CAR2 GYPA SLC4A1 KLF1 HEMGN BLVRB RHAG RHD ERMAP SPTA1 CPOX HMBS SNCA
    SLC25A37 SLC25A39
Megakaryocytes and platelets:
  source: Paul et al. 2015, Cell 163:1663
  genes: PF4 PPBP ITGA2B GP9 GP1BA TUBB1 GNG11 NRGN CAVIN2 SDPR PLEK
Blood stem and progenitor cells:
  source: van Galen et al. 2019, Cell 176:1265
  genes: CD34 SPINK2 AVP CRHBP HLF MEIS1 HOXA9 PRSS57 MSI2 FLT3 EGFL7 FAM30A KIAA0125
