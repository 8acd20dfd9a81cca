import { text } from './fields.ts';

const pattern = /^([1-9]\d{0,5})(Mi|Gi)$/;

export function bytesIn(size: string): number {
  const [, amount, unit] = pattern.exec(size) ?? [];
  return Number(amount) * (unit === 'Gi' ? 2 ** 30 : 2 ** 20);
}

export const quota = text(
  'a size such as 512Mi or 8Gi, of at least 16Mi',
  (size) => bytesIn(size) >= 2 ** 24,
);
