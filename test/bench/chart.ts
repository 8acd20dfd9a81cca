// Draws request latency and ended watches over time as SVG, in two columns of panels.

const [width, height, left, gap] = [390, 150, 70, 26];
/** A panel has two lines of text, a lane for the ended watches, the plot and the seconds. */
const [laneTop, plotTop, panelHeight] = [48, 62, 246];
const decades = [1, 10, 100, 1000];
const style = `
  text { font: 12px system-ui, sans-serif; fill: #57606a }
  .title { font-weight: 600; font-size: 13px; fill: #1f2328 }
  .grid { stroke: #d8dee4 }
  .answered { stroke: #0969da; stroke-width: 3; stroke-linecap: round; opacity: 0.7 }
  .failed { stroke: #cf222e; stroke-width: 1.5 }
  .ended { fill: #bc4c00 }`;

/** A logarithmic scale, with room above the last decade. */
const yOf = (ms) =>
  (plotTop + height - (Math.min(Math.max(Math.log10(ms), 0), 3.7) / 3.7) * height).toFixed(1);

function panel({ title, samples, ends }, index) {
  const seconds = samples.at(-1).atMs / 1000;
  const xOf = (ms) => ((ms / 1000 / seconds) * width).toFixed(1);
  const [failed, answered] = [true, false].map((which) => samples.filter((each) => each.failed === which));
  const slowest = Math.round(Math.max(...answered.map(({ ms }) => ms)));
  const step = seconds > 20 ? 10 : 2;
  const ticks = Array.from({ length: Math.floor(seconds / step) + 1 }, (_, count) => step * count);
  const isLeft = index % 2 === 0;
  const labels = decades.map((ms) => `<text x="-8" y="${yOf(ms)}" dy="4" text-anchor="end">${ms} ms</text>`);
  return [
    `<g transform="translate(${left + (isLeft ? 0 : width + gap)} ${Math.floor(index / 2) * panelHeight})">`,
    `<text class="title" y="18">${title}</text>`,
    `<text y="35">${failed.length} of ${samples.length} failed; ${ends.length} watches ended; slowest answer ${slowest} ms</text>`,
    ...(isLeft ? labels : []),
    `<path class="grid" d="${decades.map((ms) => `M0 ${yOf(ms)}h${width}`).join('')}"/>`,
    `<path class="failed" d="${failed.map(({ atMs }) => `M${xOf(atMs)} ${plotTop}v${height}`).join('')}"/>`,
    `<path class="answered" d="${answered.map(({ atMs, ms }) => `M${xOf(atMs)} ${yOf(ms)}h0`).join('')}"/>`,
    `<path class="ended" d="${ends.map((atMs) => `M${xOf(atMs)} ${laneTop}h5l-5 10l-5 -10z`).join('')}"/>`,
    ...ticks.map(
      (at) => `<text x="${xOf(at * 1000)}" y="${plotTop + height + 17}" text-anchor="middle">${at} s</text>`,
    ),
    '</g>',
  ];
}

export function chart(panels, watches) {
  const [across, down] = [left + 2 * (width + gap), Math.ceil(panels.length / 2) * panelHeight + 20];
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${across} ${down}" role="img">`,
    '<title>Request latency and ended watches through restarts and through rolls</title>',
    `<style>${style}</style>`,
    `<rect width="${across}" height="${down}" fill="#fff"/>`,
    ...panels.flatMap(panel),
    `<text x="${left}" y="${down - 9}">A dot is an answered request, and a red line a failed one. A triangle is the end of one of ${watches} watches, which is then opened again.</text>`,
    '</svg>',
    '',
  ].join('\n');
}
