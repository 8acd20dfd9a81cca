export const code = (text: string): string => `\`${text}\``;

export const generatedNotice =
  '<!-- `npm run schemas` writes this page from scripts/reference/. Do not edit it. -->';

export function table(header: string[], rows: string[][]): string {
  return [header, header.map(() => '---'), ...rows]
    .map((cells) => `| ${cells.map((cell) => cell.replaceAll('|', '\\|')).join(' | ')} |`)
    .join('\n');
}
