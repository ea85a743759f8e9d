export class Stock {
  private levels = new Map<string, number>();
  private counted: Date = null;

  receive(sku, quantity): void {
    this.levels.set(sku, (this.levels.get(sku) ?? 0) + quantity);
  }

  has(sku, quantity): boolean {
    return (this.levels.get(sku) ?? 0) >= quantity;
  }

  reserve(line): void {
    if (!this.has(line.product.sku, line.quantity)) {
      throw new RangeError(`${line.product.sku} is out of stock`);
    }
    this.receive(line.product.sku, -line.quantity);
  }

  recount(sku, quantity, today): void {
    this.levels.set(sku, quantity);
    this.counted = today;
  }

  wasCounted(): boolean {
    return this.counted !== null;
  }
}
