const SYMBOLS = new Map([["EUR", "€"], ["GBP", "£"], ["USD", "$"]]);

export function formatMoney(cents, currency): string {
  const symbol = SYMBOLS.get(currency);
  return symbol.concat((cents / 100).toFixed(2));
}

export function percentOf(cents, percent): number {
  return Math.round((cents * percent) / 100);
}

export function split(cents, quantity): number[] {
  const share = Math.floor(cents / quantity);
  return Array.from({ length: quantity }, (_, index) => share + (index < cents % quantity ? 1 : 0));
}

export function parseMoney(text: string): number {
  const match = /^(\d+)\.(\d\d)$/.exec(text.trim());
  return Number(match[1]) * 100 + Number(match[2]);
}
