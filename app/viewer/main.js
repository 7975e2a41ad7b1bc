// Starts the viewer. Gradio runs it as `js_on_load`, with `element`, `props`, `server`, `trigger` and `watch` in scope.

import { startAngle } from "./angle.js";
import { shownKey, startCharts } from "./charts.js";
import { change, effects, fire, frameListeners, state, ticket } from "./connection.js";
import { find } from "./dom.js";
import { download, startFiles, withUploadTicket } from "./files.js";
import { startGrids } from "./grids.js";
import { openPad } from "./pad.js";
import { startPanels } from "./panels.js";

// Python's events name these in their `js` argument.
const withTicket = (_, ...values) => [{ ...ticket(), shown: shownKey() }, ...values];
window.eqyolo = { withTicket, withUploadTicket, download, openPad };

effects.open = (name) => find(`#pages [role=tab][data-tab-id=${name}]:not(.selected)`)?.click();
startAngle();
startGrids();
startPanels();
startCharts();
startFiles();
watch("value", () => (fire("view_changed", props.value.split(" ")[1]), change({})));
addEventListener("hashchange", ({ newURL }) => trigger("linked", { ...ticket(), link: new URL(newURL).hash }));
addEventListener("keydown", ({ key }) => key === "Escape" && find(".dialog:not(.hide) .close")?.click());
frameListeners.push(() => (state.settling ??= setTimeout(() => trigger("settled"), 500)));
change({});
