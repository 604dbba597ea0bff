// The figures view (#view=figures): the matplotlib figures, with their captions and download buttons.

import { getPayloadUrl, hasPayload, loadPayloadBlob, reportData } from "data.js";
import { createButton, createElement, createToolbar, renderTemplate } from "dom.js";
import { downloadBlob, downloadPng } from "downloads.js";

async function downloadFigurePdf(figureName) {
  const blob = await loadPayloadBlob(`${figureName}.pdf`, "application/pdf");
  downloadBlob(figureName, "pdf", blob);
}

function renderFigure({ name, caption, width, height }) {
  const imageUrl = getPayloadUrl(`${name}.webp`, "image/webp");
  const image = createElement("img", { src: imageUrl, width, height, alt: caption, loading: "lazy" });
  const pdfButton = hasPayload(`${name}.pdf`) && createButton("Save PDF", () => downloadFigurePdf(name));
  const pngButton = createButton("Save PNG", () => downloadPng(name, imageUrl));
  const toolbar = createToolbar(pdfButton, pngButton);
  return createElement("figure", {}, image, createElement("figcaption", {}, caption), toolbar);
}

/**
 * Render the figures view.
 * @returns {DocumentFragment}
 */
export function renderFiguresView() {
  const figureList = createElement("div", { id: "figures" }, reportData.figures.map(renderFigure));
  return renderTemplate("figures-view", { figureList });
}
