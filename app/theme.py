"""The page's colours and type, as a Gradio theme. Its fonts are the system's, so the page asks no other host."""

import gradio as gr

PAGE, CARD, RAISED = ("#f3f4f7", "#0e1014"), ("#ffffff", "#181b21"), ("#f0f2f5", "#242831")  # light, then dark
LINE, TEXT, MUTED = ("#dde1e7", "#2e333d"), ("#171a21", "#e9ebef"), ("#5d6573", "#9aa2b1")
ACCENT, CONTROL = ("#1a66d6", "#6aa8ff"), ("#3b4352", "#8d96a8")

COLOURS = {
    PAGE: ["body_background_fill"],
    CARD: [
        "background_fill_primary",
        "input_background_fill",
        "button_secondary_background_fill",
        "button_primary_text_color",
        "button_primary_text_color_hover",
        "checkbox_background_color",
        "checkbox_label_background_fill",
    ],
    RAISED: [
        "background_fill_secondary",
        "button_secondary_background_fill_hover",
        "color_accent_soft",
        "checkbox_label_background_fill_selected",
        "checkbox_label_background_fill_hover",
    ],
    LINE: ["border_color_primary", "input_border_color", "button_secondary_border_color"],
    TEXT: [
        "body_text_color",
        "checkbox_label_text_color_selected",
        "button_secondary_text_color",
        "button_primary_background_fill",
        "button_primary_border_color",
    ],
    MUTED: [
        "body_text_color_subdued",
        "block_title_text_color",
        "block_info_text_color",
        "checkbox_border_color",
        "checkbox_label_text_color",
    ],
    ACCENT: ["link_text_color", "input_border_color_focus", "loader_color"],
    CONTROL: [
        "slider_color",
        "button_primary_background_fill_hover",
        "checkbox_background_color_selected",
        "checkbox_border_color_selected",
    ],
}

THEME = gr.themes.Base(
    primary_hue="blue",
    neutral_hue="slate",
    font=[gr.themes.Font(name) for name in ("Inter", "system-ui", "Segoe UI", "sans-serif")],
    font_mono=[gr.themes.Font("monospace")],
).set(
    **{name: light for (light, _), names in COLOURS.items() for name in names},
    **{f"{name}_dark": dark for (_, dark), names in COLOURS.items() for name in names},
    block_background_fill="transparent",
    block_background_fill_dark="transparent",
    block_border_width="0px",
    color_accent="*body_text_color",
    block_padding="0px",
    block_shadow="none",
    block_title_text_size="13px",
    button_border_width="1px",
    button_medium_padding="4px 11px",
    button_medium_radius="8px",
    button_medium_text_size="14px",
    button_medium_text_weight="400",
    button_small_padding="2px 9px",
    button_small_radius="8px",
    button_small_text_size="12.5px",
    checkbox_label_border_width="0px",
    checkbox_label_gap="0px",
    checkbox_label_padding="3px 9px 3px 1px",
    checkbox_label_text_size="13px",
    form_gap_width="0px",
    input_border_width="1px",
    input_padding="3px 8px",
    input_radius="8px",
    input_text_size="13px",
    layout_gap="8px",
)
