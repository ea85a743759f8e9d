package parking;

import static org.junit.Assert.assertArrayEquals;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertFalse;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;

import java.io.IOException;
import java.time.LocalDate;
import java.time.ZonedDateTime;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import org.junit.Test;

public class ParkingExamTest {
    private static long[] prices(long... minutes) {
        long[] prices = new long[minutes.length];
        for (int i = 0; i < minutes.length; i++) {
            prices[i] = Tariff.price(minutes[i]);
        }
        return prices;
    }

    /** A refusal may take any form: false, or an exception. */
    private static boolean opens(Barrier barrier, long pence) {
        try {
            return barrier.exit(pence);
        } catch (Exception e) {
            return false;
        }
    }

    // Rests on: "The first 15 minutes are free." (README.md)
    @Test
    public void freeUpToFifteenMinutes() {
        assertArrayEquals(new long[] {0, 0, 0, 0}, prices(0, 1, 14, 15));
    }

    // Rests on: "A longer stay costs 250 pence for each started hour, and no more than 1800 pence for each started 24 hours." (README.md)
    @Test
    public void wholeHoursStartNoFurtherHour() {
        assertArrayEquals(new long[] {250, 500, 1250, 1750}, prices(60, 120, 300, 420));
    }

    // Rests on: "A longer stay costs 250 pence for each started hour, and no more than 1800 pence for each started 24 hours." (README.md)
    @Test
    public void startedHoursCountFromArrival() {
        assertArrayEquals(new long[] {250, 500, 500, 750, 1750}, prices(17, 61, 75, 121, 361));
    }

    // Rests on: "A longer stay costs 250 pence for each started hour, and no more than 1800 pence for each started 24 hours." (README.md)
    @Test
    public void capHoldsForTheWholeFirstDay() {
        assertArrayEquals(new long[] {1800, 1800, 1800, 1800}, prices(421, 480, 1439, 1440));
    }

    // Rests on: "The first 15 minutes are free." (README.md)
    // Rests on: "A longer stay costs 250 pence for each started hour, and no more than 1800 pence for each started 24 hours." (README.md)
    @Test
    public void freeMinutesAreNotGivenAgainOnLaterDays() {
        assertArrayEquals(new long[] {2050, 2050, 3850}, prices(1441, 1455, 2890));
    }

    // Rests on: "A longer stay costs 250 pence for each started hour, and no more than 1800 pence for each started 24 hours." (README.md)
    @Test
    public void partOfALaterDayIsChargedByTheHour() {
        assertArrayEquals(new long[] {2050, 2300, 3550, 6150}, prices(1500, 1501, 1860, 4500));
    }

    // Rests on: "A longer stay costs 250 pence for each started hour, and no more than 1800 pence for each started 24 hours." (README.md)
    @Test
    public void partOfALaterDayIsCappedToo() {
        assertArrayEquals(new long[] {3600, 3600, 5400}, prices(1861, 2879, 3600));
    }

    // Rests on: "A longer stay costs 250 pence for each started hour, and no more than 1800 pence for each started 24 hours." (README.md)
    @Test
    public void wholeDaysCostTheCapEach() {
        assertArrayEquals(new long[] {3600, 12600, 657000}, prices(2880, 10080, 525600));
    }

    // Rests on: "Stays are measured in real elapsed time, also across a change of the clocks." (README.md)
    @Test
    public void clocksGoBack() {
        ZonedDateTime in = ZonedDateTime.parse("2024-10-27T00:30+01:00[Europe/London]");
        ZonedDateTime out = ZonedDateTime.parse("2024-10-27T03:00Z[Europe/London]");
        assertEquals(210, Tariff.minutesBetween(in, out));
    }

    // Rests on: "Stays are measured in real elapsed time, also across a change of the clocks." (README.md)
    @Test
    public void stayWithinTheRepeatedHour() {
        ZonedDateTime in = ZonedDateTime.parse("2023-10-29T01:45+01:00[Europe/London]");
        ZonedDateTime out = ZonedDateTime.parse("2023-10-29T01:10Z[Europe/London]");
        assertEquals(25, Tariff.minutesBetween(in, out));
    }

    // Rests on: "Stays are measured in real elapsed time, also across a change of the clocks." (README.md)
    @Test
    public void daysAcrossAClockChangeElsewhere() {
        ZonedDateTime in = ZonedDateTime.parse("2025-03-08T12:00-05:00[America/New_York]");
        ZonedDateTime out = ZonedDateTime.parse("2025-03-10T12:00-04:00[America/New_York]");
        assertEquals(2820, Tariff.minutesBetween(in, out));
    }

    // Rests on: "Stays are measured in real elapsed time, also across a change of the clocks." (README.md)
    @Test
    public void clocksChangeByHalfAnHour() {
        ZonedDateTime in = ZonedDateTime.parse("2023-10-01T01:00+10:30[Australia/Lord_Howe]");
        ZonedDateTime out = ZonedDateTime.parse("2023-10-01T03:00+11:00[Australia/Lord_Howe]");
        assertEquals(90, Tariff.minutesBetween(in, out));
    }

    // Rests on: "Stays are measured in real elapsed time, also across a change of the clocks." (README.md)
    @Test
    public void timesGivenInDifferentZones() {
        ZonedDateTime in = ZonedDateTime.parse("2024-07-01T10:00+02:00[Europe/Paris]");
        ZonedDateTime out = ZonedDateTime.parse("2024-07-01T09:40+01:00[Europe/London]");
        assertEquals(40, Tariff.minutesBetween(in, out));
    }

    // Rests on: "Plates are two letters, two digits and three letters. Case and spaces are ignored; anything else is an `IllegalArgumentException`." (README.md)
    @Test
    public void caseAndSpacesAreIgnoredAnywhere() {
        for (String text : List.of("XY07ZQW", "xY07zQw", "  XY07ZQW ", "x y 0 7 z q w", "XY07   ZQW")) {
            assertEquals(text, "XY07ZQW", Plates.normalize(text));
        }
    }

    // Rests on: "Plates are two letters, two digits and three letters. Case and spaces are ignored; anything else is an `IllegalArgumentException`." (README.md)
    @Test
    public void caseIsIgnoredInAnyLocale() {
        Locale before = Locale.getDefault();
        Locale.setDefault(Locale.forLanguageTag("tr-TR"));
        try {
            assertEquals("LI51MIX", Plates.normalize("li51 mix"));
        } finally {
            Locale.setDefault(before);
        }
    }

    // Rests on: "Plates are two letters, two digits and three letters. Case and spaces are ignored; anything else is an `IllegalArgumentException`." (README.md)
    @Test
    public void platesOfTheWrongLengthAreRejected() {
        for (String text : List.of("", "   ", "XY07ZQ", "XY07ZQWE", "AXY07ZQW", "XY7 ZQW", "XY007ZQW")) {
            assertThrows(text, IllegalArgumentException.class, () -> Plates.normalize(text));
        }
    }

    // Rests on: "Plates are two letters, two digits and three letters. Case and spaces are ignored; anything else is an `IllegalArgumentException`." (README.md)
    @Test
    public void platesOfTheWrongShapeAreRejected() {
        for (String text : List.of("07XYZQW", "XYZ07QW", "XY07ZQ1", "ABCDEFG", "1234567")) {
            assertThrows(text, IllegalArgumentException.class, () -> Plates.normalize(text));
        }
    }

    // Rests on: "Plates are two letters, two digits and three letters. Case and spaces are ignored; anything else is an `IllegalArgumentException`." (README.md)
    @Test
    public void punctuationInPlatesIsRejected() {
        for (String text : List.of("XY07-ZQW", "XY.07.ZQW", "xy07_zqw", "XY07ZQW!", "XY07Z_W")) {
            assertThrows(text, IllegalArgumentException.class, () -> Plates.normalize(text));
        }
    }

    // Rests on: "`Permits.load` reads `PLATE,yyyy-mm-dd` lines, skipping blank lines and `#` comments." (README.md)
    @Test
    public void commentsAndBlankLinesAreSkippedAnywhere() {
        List<String> lines = List.of("XY07ZQW,2031-01-02", "", "#GH55JKL,2030-01-01", "#", "MN68PQR,2020-02-29", "");
        assertEquals(
                Map.of("XY07ZQW", LocalDate.of(2031, 1, 2), "MN68PQR", LocalDate.of(2020, 2, 29)),
                Permits.load(lines));
    }

    // Rests on: "`Permits.load` reads `PLATE,yyyy-mm-dd` lines, skipping blank lines and `#` comments." (README.md)
    @Test
    public void lineOfSpacesIsBlank() {
        assertEquals(Map.of("XY07ZQW", LocalDate.of(2031, 1, 2)), Permits.load(List.of("   ", "XY07ZQW,2031-01-02")));
    }

    // Rests on: "`Permits.load` reads `PLATE,yyyy-mm-dd` lines, skipping blank lines and `#` comments." (README.md)
    // Rests on: "Plates are two letters, two digits and three letters. Case and spaces are ignored; anything else is an `IllegalArgumentException`." (README.md)
    @Test
    public void permitPlatesAreNormalized() {
        assertEquals(Map.of("XY07ZQW", LocalDate.of(2031, 1, 2)), Permits.load(List.of("xy07 zqw,2031-01-02")));
    }

    // Rests on: "`Permits.load` reads `PLATE,yyyy-mm-dd` lines, skipping blank lines and `#` comments." (README.md)
    @Test
    public void loadsAreIndependent() {
        Permits.load(List.of("XY07ZQW,2031-01-02"));
        assertEquals(Map.of("MN68PQR", LocalDate.of(2026, 12, 31)), Permits.load(List.of("MN68PQR,2026-12-31")));
    }

    // Rests on: "A malformed line is an error, so that no permit is lost unnoticed." (README.md)
    @Test
    public void missingFieldIsAnError() {
        for (String line : List.of("XY07ZQW", "XY07ZQW,", ",2031-01-02", "XY07ZQW;2031-01-02")) {
            assertThrows(line, Exception.class, () -> Permits.load(List.of("MN68PQR,2026-12-31", line)));
        }
    }

    // Rests on: "A malformed line is an error, so that no permit is lost unnoticed." (README.md)
    @Test
    public void badPlateIsAnError() {
        for (String line : List.of("XY7ZQW,2031-01-02", "XY07-ZQW,2031-01-02")) {
            assertThrows(line, Exception.class, () -> Permits.load(List.of("MN68PQR,2026-12-31", line)));
        }
    }

    // Rests on: "A malformed line is an error, so that no permit is lost unnoticed." (README.md)
    @Test
    public void badDateIsAnError() {
        for (String line : List.of("XY07ZQW,soon", "XY07ZQW,02/01/2031", "XY07ZQW,2031-13-01", "XY07ZQW,2031-02-30")) {
            assertThrows(line, Exception.class, () -> Permits.load(List.of("MN68PQR,2026-12-31", line)));
        }
    }

    // Rests on: "A malformed line is an error, so that no permit is lost unnoticed." (README.md)
    @Test
    public void extraFieldsAreAnError() {
        for (String line : List.of("XY07ZQW,2031-01-02,GH55JKL,2030-01-01", "XY07ZQW,2031-01-02,GH55JKL")) {
            assertThrows(line, Exception.class, () -> Permits.load(List.of("MN68PQR,2026-12-31", line)));
        }
    }

    // Rests on: "The barrier opens only when the gateway has taken the money." (README.md)
    @Test
    public void successfulPaymentIsTakenOnce() {
        List<Long> taken = new ArrayList<>();
        new Barrier(pence -> taken.add(pence)).exit(1750);
        assertEquals(List.of(1750L), taken);
    }

    // Rests on: "The barrier opens only when the gateway has taken the money." (README.md)
    @Test
    public void opensWhenTheFirstTrySucceeds() {
        assertTrue(new Barrier(pence -> { }).exit(500));
    }

    // Rests on: "The barrier opens only when the gateway has taken the money." (README.md)
    @Test
    public void staysShutWhenEveryTryFails() {
        Barrier barrier = new Barrier(pence -> {
            throw new IOException("timeout");
        });
        assertFalse(opens(barrier, 500));
    }

    // Rests on: "The barrier opens only when the gateway has taken the money." (README.md)
    @Test
    public void staysShutWhenTheGatewayBreaks() {
        Barrier barrier = new Barrier(pence -> {
            throw new IllegalStateException("broken");
        });
        assertFalse(opens(barrier, 500));
    }

    // Rests on: "A payment is tried twice at most." (README.md)
    @Test
    public void thereIsNoThirdTry() {
        int[] attempts = {0};
        opens(new Barrier(pence -> {
            if (++attempts[0] <= 5) {
                throw new IOException("timeout");
            }
        }), 500);
        assertTrue("tried " + attempts[0] + " times", attempts[0] <= 2);
    }

    // Rests on: "A payment is tried twice at most." (README.md)
    // Rests on: "The barrier opens only when the gateway has taken the money." (README.md)
    @Test
    public void everyPaymentGetsItsOwnSecondTry() {
        int[] attempts = {0};
        List<Long> taken = new ArrayList<>();
        Barrier barrier = new Barrier(pence -> {
            if (attempts[0]++ % 2 == 0) {
                throw new IOException("timeout");
            }
            taken.add(pence);
        });
        opens(barrier, 500);
        opens(barrier, 1800);
        opens(barrier, 750);
        assertEquals(List.of(500L, 1800L, 750L), taken);
    }

    // Rests on: "The barrier opens only when the gateway has taken the money." (README.md)
    @Test
    public void earlierPaymentDoesNotOpenForTheNextCar() {
        int[] attempts = {0};
        Barrier barrier = new Barrier(pence -> {
            if (attempts[0]++ > 0) {
                throw new IOException("timeout");
            }
        });
        barrier.exit(500);
        assertFalse(opens(barrier, 500));
    }
}
