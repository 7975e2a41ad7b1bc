// Starts every part of the page. They meet only through `state`.

import { runAudit } from "./audit.js";
import { byId } from "./dom.js";
import { runLinks } from "./link.js";
import { runAngle } from "./live/angle.js";
import { followFrames } from "./live/frames.js";
import { runPanels } from "./live/panels.js";
import { runSettings } from "./live/settings.js";
import { runModelDialog } from "./models.js";
import { runDrawingPad } from "./scenes/drawing.js";
import { runGallery } from "./scenes/gallery.js";
import { runScenes } from "./scenes/pictures.js";
import { runZoom } from "./scenes/zoom.js";
import { set, state, watch } from "./state.js";
import { runTour } from "./tour.js";
import { runInspector } from "./views/inspector.js";

for (const button of byId("pages").children) {
  const { page } = button.dataset;
  button.addEventListener("click", () => set({ page }));
  watch(["page"], () => {
    button.setAttribute("aria-pressed", state.page === page);
    byId(page).hidden = state.page !== page;
  });
}

followFrames();
runPanels();
runAngle();
runSettings();
runScenes();
runZoom();
runDrawingPad();
runGallery();
runModelDialog();
runInspector();
runAudit();
runTour();
runLinks();
