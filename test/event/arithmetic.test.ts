import { describe, expect, it } from 'vitest';
import { Decimal } from '../../lib/event/decimal.js';
import { Temporal } from '../../lib/event/temporal.js';

const [number, time] = [Decimal.from, Temporal.from];

describe('Decimal', () => {
  it('compares as a number, and joins text with every digit', () => {
    expect(number('9.50') < number('10.00')).toBe(true);
    expect(number('9007199254740993').compare('9007199254740992')).toBe(1);
    expect(number('2.20').equals(2.2)).toBe(true);
    expect(['', number('2.20')].reduce((text, each) => text + String(each) + each)).toBe('2.202.20');
  });

  it.each([
    [number('0.1').plus(0.2), '0.3'],
    [number('1.50').minus('2'), '-0.50'],
    [number('0.5').times('0.19'), '0.095'],
    [number('-2').dividedBy(3, 4), '-0.6667'],
    [number('1').dividedBy('0.08', 0), '13'],
    [number('-0.004').toFixed(2), '0.00'],
    [number('1.5').toFixed(3), '1.500'],
    [number('9007199254740992.5').toBigInt(), '9007199254740993'],
    [Decimal.fromUnscaled(-12, -2), '-1200'],
  ])('calculates %s', (result, text) => expect(String(result)).toBe(text));

  it('refuses to divide by zero', () => expect(() => number(1).dividedBy('0.0')).toThrow('by zero'));
});

describe('Temporal', () => {
  it('compares with its own kind, with a Date and with text', () => {
    const at = time('2024-03-01T09:00:00.000000001+01:00');
    expect(Number(at) > Number(new Date(0))).toBe(true);
    expect(at < time('2024-03-01T08:30:00Z')).toBe(true);
    expect(at.compare('2024-03-01T08:00:00Z')).toBe(1);
    expect(time(at.toDate()).equals('2024-03-01T08:00:00Z')).toBe(true);
    expect(time('2024-03-01').since('2024-02-28 12:00', 'days')).toBe(1.5);
    expect(() => at.compare('09:00')).toThrow('a timestamp cannot be compared with a time');
    expect(() => time('03/01/2024')).toThrow('ISO 8601');
  });

  it.each([
    [time('2024-01-31').plus({ months: 1 }), '2024-02-29'],
    [time('2024-02-29 10:00').minus({ years: 1, minutes: 1 }), '2023-02-28T09:59:00'],
    [time('1969-12-31').plus({ days: 1, hours: 1 }), '1970-01-01T01:00:00'],
    [time('0050-03-31T00:00:00Z').minus({ months: 4, nanoseconds: 1n }), '0049-11-29T23:59:59.999999999Z'],
    [time('00:30').minus({ hours: 1 }), '-00:30:00'],
  ])('calculates %s', (result, text) => expect(String(result)).toBe(text));
});
