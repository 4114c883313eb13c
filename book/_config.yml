# The title and the banner of a simulated study are filled in at build time.
author: topyfic_lib
copyright: ""
only_build_toc_files: true
execute:
  execute_notebooks: "off"
launch_buttons:
  thebe: false
parse:
  # No dollar maths: it would load MathJax from the network, and a $ in a name is text.
  myst_enable_extensions: [colon_fence]
html:
  use_multitoc_numbering: false
sphinx:
  config:
    # Jupyter Book's own list also has thebe, whose script fails on every page.
    extensions:
      - jupyter_book
      - myst_nb
      - sphinx.ext.autodoc
      - sphinx.ext.napoleon
      - sphinx_book_theme
      - sphinx_comments
      - sphinx_copybutton
      - sphinx_external_toc
    add_module_names: false
    autodoc_member_order: bysource
    autodoc_typehints: none
    default_role: literal
    napoleon_use_ivar: true
    suppress_warnings: [myst.header]  # a skipped level of heading is no reason to stop
    templates_path: [_templates]
    html_show_copyright: false
    html_show_search_summary: false  # a page that is opened from disk cannot fetch others
    html_copy_source: false
    myst_heading_anchors: 3
    smartquotes: false
    nb_code_prompt_show: Code
    nb_code_prompt_hide: Hide code
    html_context:
      default_mode: light
    html_theme_options:
      show_toc_level: 2
      use_download_button: false
      use_fullscreen_button: false
      navbar_persistent: []
      footer_content_items: []
