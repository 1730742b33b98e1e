<?xml version="1.0" encoding="UTF-8"?>
<sbml xmlns="http://www.sbml.org/sbml/level3/version2/core" level="3" version="2">
  <model id="supernovae">
    <listOfCompartments>
      <compartment id="compartment" size="1" constant="true"/>
    </listOfCompartments>
    <listOfSpecies>
      <species id="comoving" compartment="compartment" initialConcentration="0" hasOnlySubstanceUnits="false" boundaryCondition="false" constant="false"/>
    </listOfSpecies>
    <listOfParameters>
      <parameter id="omega_m" value="0.3" constant="true"/>
      <parameter id="w" value="-1" constant="true"/>
      <parameter id="H0" value="70" constant="true"/>
      <parameter id="light_speed" value="299792.458" constant="true"/>
      <parameter id="luminosity_distance" constant="false"/>
    </listOfParameters>
    <listOfRules>
      <assignmentRule variable="luminosity_distance">
        <math xmlns="http://www.w3.org/1998/Math/MathML">
          <apply>
            <times/>
            <apply>
              <divide/>
              <apply>
                <times/>
                <apply>
                  <plus/>
                  <cn type="integer"> 1 </cn>
                  <csymbol encoding="text" definitionURL="http://www.sbml.org/sbml/symbols/time"> time </csymbol>
                </apply>
                <ci> light_speed </ci>
              </apply>
              <ci> H0 </ci>
            </apply>
            <ci> comoving </ci>
          </apply>
        </math>
      </assignmentRule>
      <rateRule variable="comoving">
        <math xmlns="http://www.w3.org/1998/Math/MathML">
          <apply>
            <power/>
            <apply>
              <plus/>
              <apply>
                <times/>
                <ci> omega_m </ci>
                <apply>
                  <power/>
                  <apply>
                    <plus/>
                    <cn type="integer"> 1 </cn>
                    <csymbol encoding="text" definitionURL="http://www.sbml.org/sbml/symbols/time"> time </csymbol>
                  </apply>
                  <cn type="integer"> 3 </cn>
                </apply>
              </apply>
              <apply>
                <times/>
                <apply>
                  <minus/>
                  <cn type="integer"> 1 </cn>
                  <ci> omega_m </ci>
                </apply>
                <apply>
                  <power/>
                  <apply>
                    <plus/>
                    <cn type="integer"> 1 </cn>
                    <csymbol encoding="text" definitionURL="http://www.sbml.org/sbml/symbols/time"> time </csymbol>
                  </apply>
                  <apply>
                    <times/>
                    <cn type="integer"> 3 </cn>
                    <apply>
                      <plus/>
                      <cn type="integer"> 1 </cn>
                      <ci> w </ci>
                    </apply>
                  </apply>
                </apply>
              </apply>
            </apply>
            <apply>
              <minus/>
              <cn> 0.5 </cn>
            </apply>
          </apply>
        </math>
      </rateRule>
    </listOfRules>
  </model>
</sbml>
